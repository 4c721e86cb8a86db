"""Leaderboards: sorted sets on the bus, built from the ledger and kept up with it."""
