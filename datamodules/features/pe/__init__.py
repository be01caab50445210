"""Features of Windows executables: EMBER's and MORSE's."""
