"""The fault harness: real processes, real faults, and a checker that trusts none of them."""
