"""The job and its stages, the run folder, the trainers and their checkpoints."""
