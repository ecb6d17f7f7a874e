"""Music theory primitives: pitch, interval, key and chord."""
