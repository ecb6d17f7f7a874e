"""Score file readers. Every format is converted to partwise MusicXML, then read by `read_score`."""
