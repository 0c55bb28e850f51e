"""Caption metrics, one a file, and the scores that they give. See docs/scoring.md."""
