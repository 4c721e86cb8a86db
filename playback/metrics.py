from prometheus_client import Counter

closed_sockets = Counter("giftroom_closed_sockets", "Sockets that the server closed.", ["reason"])
