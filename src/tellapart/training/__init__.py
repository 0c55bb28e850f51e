"""The trainers of captioners and listeners, and their checkpoints."""
