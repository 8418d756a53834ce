"""Hidden tests of ps3-ngram."""
