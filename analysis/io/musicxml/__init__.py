"""Reading, editing and writing MusicXML."""
