"""Tokenization, BM25, MinHash, lemmas and stop words."""
