"""Sweeps, and the processes of a job."""
