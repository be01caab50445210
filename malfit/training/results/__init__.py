"""A run's tables, plots and TensorBoard files."""
