"""Listeners say how well a caption fits an image."""
