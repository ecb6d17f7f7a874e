"""Multi-bar structure, planned before the search: cadences, pedals, rests and sequences."""
