"""Renders feedback pages, notebook content and plots as sanitised HTML."""
