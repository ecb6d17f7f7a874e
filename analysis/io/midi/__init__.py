"""Reader for Standard MIDI Files."""
