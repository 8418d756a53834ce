"""Static analysis of the Python source in cells."""
