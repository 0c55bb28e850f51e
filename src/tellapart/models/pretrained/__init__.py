"""Models that others trained: the hub, and vision-language models."""
