"""Hydra configs. This file makes them a package, so that they install with the code."""
