"""The server side of releasing, submitting and publishing."""
