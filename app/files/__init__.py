"""Reading, writing and comparing files."""
