"""What class names mean."""
