"""Protocols: the hold-out, the benchmarks and the months, with label noise and corrections."""
