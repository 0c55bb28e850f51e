"""Settings: their schema, the presets, and how a recipe is fitted to a dataset."""

SIGLIP = "google/siglip-base-patch16-224"  # the default encoder and judge
SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct"  # the default model of `caption`
PROMPT = "Describe this photo in one sentence."
