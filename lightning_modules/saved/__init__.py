"""Models and monthly checkpoints on disk."""
