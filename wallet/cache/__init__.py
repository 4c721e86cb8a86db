"""The wallet Redis: cached balances and the journal of orders on their way to MySQL."""
