"""The HTML report of a calibration."""

from psychotext.report.calibration import report_html, write_report

__all__ = ["report_html", "write_report"]
