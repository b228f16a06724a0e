"""Seeded machines with known faults, for demonstrations, tests and benchmarks."""
