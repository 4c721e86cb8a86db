"""What the platform is told of: by webhook, or when it polls.

No event is stored. Each is made from a ledger's entry or a battle's result when it is read.
"""
