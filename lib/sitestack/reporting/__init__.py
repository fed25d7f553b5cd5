"""The HTML report, charts, text tables and output files."""
