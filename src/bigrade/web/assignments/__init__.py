"""The staff's page of assignments, with the steps from building to publishing."""
