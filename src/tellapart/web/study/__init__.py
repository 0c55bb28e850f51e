"""The user studies of the DCR paper: their design, store, server and statistics."""
