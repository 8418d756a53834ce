"""Handlers, templates and static files of the review pages."""
