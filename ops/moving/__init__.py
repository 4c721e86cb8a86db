"""Moving in from another wallet, by a CSV file of balances."""
