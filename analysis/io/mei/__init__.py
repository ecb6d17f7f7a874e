"""Reader for MEI, versions 3 to 5."""
