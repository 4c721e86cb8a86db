"""Dates as a ledger writes them, with seconds, in both languages."""
