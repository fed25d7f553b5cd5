"""Scripts that produce the figures in docs/results.md. The `bench-*` targets of the Makefile run them."""
