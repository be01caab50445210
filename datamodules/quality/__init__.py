"""Checks of a data set: duplicates, label leakage and the audit."""
