"""Turning a captioner into captions."""
