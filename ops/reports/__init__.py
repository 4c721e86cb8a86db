"""What finance reads: the daily report, exports and reconciliations."""
