"""What keeps Redis and MySQL in step: the drain, the outbox and the life of an epoch."""
