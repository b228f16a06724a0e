"""The mathematics of gaspath, on arrays: no Kafka, clock, metrics or printing."""
