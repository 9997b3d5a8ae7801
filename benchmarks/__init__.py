"""Benchmarks. Run one from the root of the project as `python -m benchmarks.<name>`."""
