"""The report: one HTML file with the scores, charts and a gallery of look-alike images."""
