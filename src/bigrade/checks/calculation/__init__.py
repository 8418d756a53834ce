"""Hand calculations in the trusted worker: exact keys, personal numbers, steps and hints."""
