"""Controls and displays for staff."""
