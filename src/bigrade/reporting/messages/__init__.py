"""Text that both the command line and the pages show."""
