"""What `--demo` adds: a few gifts and rooms, free coins, and a page to spend them on."""
