"""The fleet report: one HTML file that works offline."""

from gaspath.streaming.report.report import Report

__all__ = ["Report"]
