"""The process: its threads, workers, memory, signals and progress."""
