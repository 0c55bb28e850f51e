"""From references and results to scores with intervals. See docs/scoring.md."""
