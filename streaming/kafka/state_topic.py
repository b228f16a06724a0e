"""The state topic's messages. An engine's row is keyed by its id; the other keys are not UTF-8, so no id is one."""

import msgspec

RESERVED = b"\xff"
LAYOUT = RESERVED + b"layout "
"""Followed by a model's id. Written once, so that compaction leaves it ahead of the rows that it describes."""
BOOKMARK = RESERVED + b"bookmark"


class Bookmark(msgspec.Struct):
    """How far into the records a partition's state has come. Unlike the group's offset, it never expires."""

    topic_id: str
    partitions: int
    offset: int
