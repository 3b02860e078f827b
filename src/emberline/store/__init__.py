"""Durable storage: log, head, blocks, catalog, compaction and retention."""
