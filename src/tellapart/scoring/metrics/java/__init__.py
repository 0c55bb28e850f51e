"""The official Java programs: METEOR, SPICE and the tokenizer."""
