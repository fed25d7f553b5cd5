"""Noun phrases and named entities from Spark NLP. It is imported only if a config names a pipeline."""
