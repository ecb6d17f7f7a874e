"""Statistical models of notes: roughness, transitions, phrase states and the network."""
