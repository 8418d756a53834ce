"""Hidden tests of ps2-bigram."""
