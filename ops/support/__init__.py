"""Finding wallets, and correcting them."""
