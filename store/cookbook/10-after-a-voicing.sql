-- Where does one exact voicing go next?
-- A row of the Markov chain: G2 B3 D4 G4, as MIDI numbers.
SELECT to_notes, count, round(CAST(probability AS NUMERIC), 3) AS probability
FROM transition_stats
WHERE corpus = 'chorales' AND from_pitches = '43 59 62 67'
ORDER BY count DESC, to_pitches
LIMIT 10
