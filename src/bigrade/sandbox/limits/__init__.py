"""Time, memory, process and disk limits, enforced from outside the child process."""
