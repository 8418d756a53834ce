"""The exchange's HTTP API, the student's page and the page for releasing and publishing."""
