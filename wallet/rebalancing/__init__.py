"""Moves buckets to other shards while gifts flow. docs/scaling.md has the steps."""
