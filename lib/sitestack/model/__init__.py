"""A trained model: its in-memory form, its files, and prediction from pages."""
