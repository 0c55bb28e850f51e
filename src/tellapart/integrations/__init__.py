"""Our scorers in the shapes that other libraries expect."""
