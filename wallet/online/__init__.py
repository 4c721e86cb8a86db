"""Wallet operations as a web process runs them: on the event loop, in batches."""
