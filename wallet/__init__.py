"""The account service, and the only code that moves money.

`books` is MySQL, `cache` is the wallet Redis, `online` is what a web process calls,
`recovery` keeps the two stores in step, `audit` proves that they are, and `rebalancing` moves
users between shards.
"""
