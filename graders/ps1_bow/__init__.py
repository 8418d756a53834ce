"""Hidden tests of ps1-bow."""
