"""The search over feature counts, grid points, base models and meta-learners. It refits no base model."""
