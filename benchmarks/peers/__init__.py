"""What giftroom is measured beside."""
