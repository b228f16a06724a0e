"""The default detector for flight snapshots: a search for a fault's onset, on top of GMMOC."""

from gaspath.models.onset.detector import OnsetDetector

__all__ = ["OnsetDetector"]
