"""The books of a shard, in MySQL: the lock, the ledger and what is read from it."""
