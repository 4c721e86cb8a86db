"""The files under deploy/, run for real."""
