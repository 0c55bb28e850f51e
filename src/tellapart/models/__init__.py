"""Everything that runs on torch: captioners, listeners, decoding, features and devices."""
