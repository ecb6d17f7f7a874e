"""Parameter versions as plain, immutable data."""
