"""One reader per file format. Each has a `read` that returns `Samples`."""
