"""The staff's page for each student."""
