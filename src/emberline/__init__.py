"""Emberline: a continuous profiler with exact flame graphs."""
