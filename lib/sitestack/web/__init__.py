"""Parsers for URLs, web archives and HTML, independent of crawls, views and models."""
