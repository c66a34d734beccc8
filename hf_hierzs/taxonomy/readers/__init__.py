"""Reading a taxonomy from a file or from Python objects."""
