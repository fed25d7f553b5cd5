"""Turns the pages of a site into one text for each view."""
