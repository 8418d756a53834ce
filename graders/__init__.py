"""The hidden tests of each problem set, with its known mistakes and their hints."""
