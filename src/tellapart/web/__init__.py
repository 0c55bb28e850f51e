"""Pages: the report, the user studies and the review."""
