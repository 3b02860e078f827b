"""Pyroscope's protocol: what its clients send, and what Grafana asks."""
