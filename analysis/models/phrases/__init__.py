"""The hidden Markov model of phrase states."""
