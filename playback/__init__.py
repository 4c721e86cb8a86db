"""What a room sees: frames built from the room log, and the sockets that carry them."""
