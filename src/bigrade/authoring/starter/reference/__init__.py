"""The right answers, which the hidden tests compare with."""
