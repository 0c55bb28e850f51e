"""Captions as words: the tokenizer and the vocabulary."""
