"""Users' files: the one reader, and the writers."""

from gaspath.streaming.files.reader import Source, read
from gaspath.streaming.files.table import Rejected, Table
from gaspath.streaming.files.writers import write_records

__all__ = ["Rejected", "Source", "Table", "read", "write_records"]
