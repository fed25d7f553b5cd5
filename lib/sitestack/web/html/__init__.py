"""Tokenizes HTML and extracts the fields of a page."""
