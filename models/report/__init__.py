"""One self-contained page that compares models."""

from voxsieve.models.report.document import Report

__all__ = ["Report"]
