"""Answers the system calls that the seccomp filter forwards to user space."""
