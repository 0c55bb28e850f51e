"""From a captioner to tokens: search, sampling, contrast, ensembles and likelihood."""
