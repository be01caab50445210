"""Sift, this project's method for wrong labels and rare families. See `docs/sift.md`."""
