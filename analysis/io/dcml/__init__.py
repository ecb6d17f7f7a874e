"""Reader for DCML note tables."""
