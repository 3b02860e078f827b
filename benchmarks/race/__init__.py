"""Emberline against a running Pyroscope, through the HTTP API that both speak."""
