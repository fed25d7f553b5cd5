"""Crawls the websites of a list of units into WARC files, without Spark."""
