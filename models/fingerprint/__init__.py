"""The detector for continuous data: a GMMOC fingerprint of each sensor's mean and scatter over a window."""

from gaspath.models.fingerprint.detector import FingerprintDetector, is_continuous

__all__ = ["FingerprintDetector", "is_continuous"]
