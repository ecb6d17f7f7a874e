"""The voices implied by a solo: the stream of each note, and its perceived duration."""
