"""Classify company websites from WARC crawls. The commands are functions in `sitestack.api`."""
