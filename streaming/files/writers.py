from pathlib import Path

import polars as pl


def write_records(frame: pl.DataFrame, path: str | Path) -> None:
    name = str(path)
    if name.endswith(".parquet"):
        frame.write_parquet(path)
    elif name.endswith(".jsonl"):
        frame.write_ndjson(path)
    else:
        frame.write_csv(path, compression="gzip" if name.endswith(".gz") else "uncompressed")
