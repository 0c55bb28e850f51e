"""Settings: their schema, the presets, and how a recipe is fitted to a dataset."""

SIGLIP = "google/siglip-base-patch16-224"  # the default encoder and judge
