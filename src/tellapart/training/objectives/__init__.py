"""Losses and rewards. The trainer adds them up and knows neither paper."""
