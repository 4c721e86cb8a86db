"""Benchmarks. Each starts a private stack on loopback and stops it again."""
