"""One file a format: bytes to Profile, Profile to bytes."""
