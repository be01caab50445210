"""Everything that reports on a run. Only this package and those above it see clean and test labels."""
