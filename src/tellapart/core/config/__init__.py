"""Settings: their schema, the presets, and how a recipe is fitted to a dataset."""

SIGLIP = "google/siglip-base-patch16-224"  # the default encoder and judge
SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct"  # small enough to fine-tune on a CPU
CAPTION_MODEL = "HuggingFaceTB/SmolVLM-500M-Instruct"  # the default of `caption`
CHECKER = "Salesforce/blip-vqa-base"  # its second opinion
PROMPT = "Describe this photo in one sentence."
