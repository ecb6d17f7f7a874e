"""Reader for ABC notation (standard 2.1)."""
