from prometheus_client import Counter, Gauge

drained_orders = Counter(
    "giftroom_drained_orders", "Orders taken from the journal into MySQL.", ["shard"]
)
voided_orders = Counter("giftroom_voided_orders", "Orders that ended as voided.", ["shard"])
closed_epochs = Counter("giftroom_closed_epochs", "Epochs that were ended.", ["shard"])
loaded_wallets = Counter("giftroom_loaded_wallets", "Wallets loaded from MySQL.", ["shard"])


def _shard_gauge(name: str, meaning: str) -> Gauge:
    return Gauge(name, meaning, ["shard"], multiprocess_mode="mostrecent")


backlog = _shard_gauge("giftroom_backlog", "Orders in the journal that MySQL does not have yet.")
direct_mode = _shard_gauge("giftroom_direct_mode", "1 while the shard has no open epoch.")
dead_letters = _shard_gauge("giftroom_dead_letters", "Journal records that are set aside.")
