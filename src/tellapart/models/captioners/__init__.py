"""Captioning models. All of them implement `base.Captioner`."""
