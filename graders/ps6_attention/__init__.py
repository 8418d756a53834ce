"""Hidden tests of ps6-attention."""
