"""Converts treebanks and BERT models into the formats that Spark NLP loads."""
