"""PK battles: two rooms, a clock, and a result that the ledger decides."""
