"""Reader for Humdrum kern."""
