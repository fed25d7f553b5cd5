"""Reads WARC, WET, ARC and WACZ files, and recovers the records around a corrupt range."""
