"""The REST API: DRF views that parse, call one service function, and answer."""
