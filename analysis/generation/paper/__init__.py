"""The engine of the Hidden Voices paper: forward Boltzmann sampling, one note per onset."""
