"""Filesystems, retries, atomic writes, and readers and writers of table files."""
