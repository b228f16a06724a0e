"""Kafka: the worker, and what writes to and reads from its topics."""
