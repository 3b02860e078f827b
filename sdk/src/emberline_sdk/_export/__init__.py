"""Exporting: from a batch of OTLP records to a receiver, on a thread of the SDK's own."""
