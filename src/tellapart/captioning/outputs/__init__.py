"""Where captions live, and what may be overwritten."""
