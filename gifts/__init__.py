"""The gift service: callers, catalogue, rooms, sending and the room log."""
