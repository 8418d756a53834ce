"""Landlock, seccomp and namespace rules for the child process."""
