"""Parses CSV files, workbooks and other table files into a `StringTable`."""
