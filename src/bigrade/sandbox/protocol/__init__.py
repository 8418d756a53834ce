"""The messages between the worker, the fork server and the child process."""
