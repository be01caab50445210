"""Learners from scikit-learn and LightGBM. Nothing here imports torch."""
