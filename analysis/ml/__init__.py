"""Domain-independent decoders and trainers."""
