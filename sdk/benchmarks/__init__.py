"""The SDK against its peers. Run as `make bench`."""
