"""Use cases. Each returns data or raises a typed error; `cli` and `web` format the result."""
