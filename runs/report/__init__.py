"""The HTML report of a run: one file, which needs no network and no JavaScript."""

from nextwatch.runs.report.page import write_report

__all__ = ["write_report"]
