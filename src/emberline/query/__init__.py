"""Questions about profiles, the same for files and for a store."""
