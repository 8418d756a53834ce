"""The file formats of learning management systems: rosters, downloads and grade imports."""
