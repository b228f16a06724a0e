"""Users' files: the one reader, the profile drafted from a file, and the writers."""

from gaspath.streaming.files.draft import Draft, draft_profile
from gaspath.streaming.files.formats import Source
from gaspath.streaming.files.reader import read
from gaspath.streaming.files.table import Rejected, Table
from gaspath.streaming.files.writers import check_outputs, open_output, table_writer, write_records

__all__ = [
    "Draft",
    "Rejected",
    "Source",
    "Table",
    "check_outputs",
    "draft_profile",
    "open_output",
    "read",
    "table_writer",
    "write_records",
]
