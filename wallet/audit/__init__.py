"""Checks of the books against the ledger, and of the cache against the books."""
