"""From Windows executables and EMBER records to feature vectors."""
