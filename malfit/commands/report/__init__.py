"""`malfit report`: a sweep folder as tables, significance tests and plots."""
