"""Records in, alerts out: files, Kafka, metrics, the report and the command line."""
