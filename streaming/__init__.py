"""Records in, alerts out: files, Kafka, metrics, the report and the command line.

The Python API is in `gaspath.streaming.api`; importing this package alone loads nothing, so `--help` is quick.
"""
