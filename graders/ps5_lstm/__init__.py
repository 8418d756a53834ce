"""Hidden tests of ps5-lstm."""
