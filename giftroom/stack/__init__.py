"""The local stack: the whole system on loopback, with private MySQL and Redis servers."""
