"""`malfit share`: keys, shared sets, and what a set gives away."""
