"""Hidden tests of ps4-skipgram."""
