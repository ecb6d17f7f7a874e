"""Convert note-table rows to notation: note values, beams, clefs and accidentals."""
