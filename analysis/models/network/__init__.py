"""The network that predicts keys, chords, cadences and the bass, for any texture."""
