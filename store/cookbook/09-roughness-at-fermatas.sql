-- Are the chords under fermatas smoother than the rest?
-- Mean roughness of the four-note slices, with their notes outside the chord.
SELECT CASE WHEN fermata THEN 'fermata' ELSE 'elsewhere' END AS place, count(*) AS slices,
       round(CAST(avg(roughness) AS NUMERIC), 3) AS roughness,
       round(avg(non_chord_notes), 2) AS non_chord_notes
FROM slices
WHERE corpus = 'chorales' AND size = 4
GROUP BY 1
ORDER BY 1
