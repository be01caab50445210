"""Compiled kernels for the memory-bound parts of a CPU step. Tests hold each equal to plain torch."""
