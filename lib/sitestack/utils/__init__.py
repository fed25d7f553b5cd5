"""Hashing, array helpers, JIT compilation, progress logging and temporary directories."""
