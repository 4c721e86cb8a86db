"""The API as the platform's server and its viewers call it."""

import json
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from urllib.parse import urlsplit

import httpx
import jwt
import MySQLdb
import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect


def unique(prefix="id"):
    return f"{prefix}-{uuid.uuid4().hex[:12]}"


def eventually(condition, seconds=10):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"not within {seconds} s"
        time.sleep(0.03)
    return result


def at_once(count, call):
    with ThreadPoolExecutor(count) as threads:
        return list(threads.map(call, range(count)))


def problem(response):
    assert response.headers["Content-Type"] == "application/problem+json", response.text
    assert response.json()["status"] == response.status_code
    return response.status_code, response.json()["code"]


def close_code(socket):
    with pytest.raises(ConnectionClosed) as closed, socket:
        socket.next("gifts")
    return closed.value.rcvd.code


def query(database_url, sql, *args):
    url = urlsplit(database_url)
    connection = MySQLdb.connect(
        host=url.hostname,
        port=url.port,
        user=url.username,
        password=url.password,
        database=url.path[1:],
        autocommit=True,
    )
    with closing(connection), connection.cursor() as cursor:
        cursor.execute(sql, args or None)
        return cursor.fetchall()


class Caller:
    def __init__(self, http, credential):
        self.http = http
        self.credential = credential

    def call(self, method, path, body=None, *, key=None, headers=(), **options):
        headers = {"Authorization": f"Bearer {self.credential}", **dict(headers)}
        if key is not None:
            headers["Idempotency-Key"] = key
        return self.http.request(method, path, json=body, headers=headers, **options)

    def get(self, path, **options):
        return self.call("GET", path, **options)

    def post(self, path, body=None, **options):
        return self.call("POST", path, body, **options)

    def put(self, path, body):
        return self.call("PUT", path, body)

    def everything(self, url):
        while url:
            page = self.get(url).raise_for_status().json()
            yield from page["results"]
            url = page["next"]


class Platform(Caller):
    def __init__(self, stack, **options):
        self.stack = stack
        options |= {"limits": httpx.Limits(max_connections=None), "trust_env": False}
        http = httpx.Client(base_url=f"{stack['url']}/api/v1", **options)
        super().__init__(http, stack["api_key"])

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.http.close()

    def token(self, user, **claims):
        claims = {"sub": user, "exp": int(time.time()) + 3600, **claims}
        return jwt.encode(claims, jwt.Key.load(self.stack["jwt_secret"], "HS256"))

    def new_room(self, **fields):
        room = unique("room")
        self.put(f"rooms/{room}", {"streamer": unique("streamer"), **fields}).raise_for_status()
        return room

    def new_gift(self, price, lane="combo", **fields):
        gift = unique("gift")
        body = {"name": gift, "price": price, "lane": lane, **fields}
        self.put(f"gifts/{gift}", body).raise_for_status()
        return gift

    def top_up(self, user, amount, **fields):
        return self.post(
            "topups", {"user": user, "amount": amount, "payment_id": unique(), **fields}
        )

    def new_viewer(self, coins=0, user=None, **claims):
        user = user or unique("user")
        if coins:
            self.top_up(user, coins).raise_for_status()
        return Viewer(self.http, self.token(user, **claims), user)

    def metric(self, series):
        lines = self.get(f"{self.stack['url']}/metrics").raise_for_status().text.splitlines()
        return sum(float(line.split()[-1]) for line in lines if line.startswith(f"{series} "))

    def refund(self, order_id, reason="asked for it"):
        return self.post(f"orders/{order_id}/refund", {"reason": reason})

    def change(self, sql, *args):
        """Changes a row as staff would, and waits the second that a change may take."""
        control = self.stack["database_url"]
        [(revision,)] = query(control, "SELECT number + 1 FROM gifts_revision")
        query(control, sql.replace(" SET ", f" SET revision = {revision}, "), *args)
        query(control, "UPDATE gifts_revision SET number = %s", revision)
        time.sleep(1)


class Viewer(Caller):
    def __init__(self, http, token, user):
        super().__init__(http, token)
        self.id = user

    def send(self, room, gift="heart", quantity=1, key=None, **fields):
        body = {"gift": gift, "quantity": quantity, **fields}
        return self.post(f"rooms/{room}/gifts", body, key=key or unique("key"))

    def sends(self, room, *gifts, **fields):
        """Returns the orders' ids once they are confirmed."""
        ids = [self.send(room, gift, **fields).raise_for_status().json()["id"] for gift in gifts]
        eventually(lambda: self.status_of(ids[-1]) == "confirmed")
        return ids

    def balance(self, currency="diamond"):
        return self.get("wallet").raise_for_status().json()["balances"][currency]

    def status_of(self, order_id):
        return self.get(f"orders/{order_id}").raise_for_status().json()["status"]

    def socket_url(self, room):
        server = self.http.base_url
        return (
            f"{server.scheme.replace('http', 'ws')}://{server.netloc.decode()}/ws/v1/rooms/{room}"
        )

    def watch(self, room, cursor=None, **options):
        resume = f"?epoch={cursor['epoch']}&offset={cursor['offset']}" if cursor else ""
        headers = {"Authorization": f"Bearer {self.credential}"}
        return Socket(self.socket_url(room) + resume, additional_headers=headers, **options)


class Socket:
    def __init__(self, url, **options):
        self.opening = connect(url, proxy=None, **options)

    def __enter__(self):
        self.connection = self.opening.__enter__()
        self.hello = self.last = self.next()
        return self

    def __exit__(self, *error):
        self.connection.close()

    def say(self, **message):
        self.connection.send(json.dumps(message))

    def next(self, *types, seconds=5):
        while True:
            frame = json.loads(self.connection.recv(seconds))
            if frame["type"] == "gifts":
                self.last = frame
            if not types or frame["type"] in types:
                return frame

    def gifts(self, quantity):
        """Reads until that many have been shown or summarised, and returns the events."""
        events = []
        while quantity > 0:
            frame = self.next("gifts")
            events += frame["events"]
            quantity -= sum(item["quantity"] for item in frame["events"] + frame["summary"])
        assert quantity == 0
        return events

    def is_quiet(self, kind="gifts"):
        try:
            self.next(kind, seconds=0.5)
        except TimeoutError:
            return True
        return False
