"""Music analysis and generation as pure computation, with no database or queue access."""
