"""The code that runs in the confined child process."""
