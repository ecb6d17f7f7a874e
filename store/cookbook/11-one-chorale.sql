-- What is the analysis of one chorale?
-- BWV 269, "Aus meines Herzens Grunde", slice by slice.
SELECT bar, beat, notes, key, chord, roman
FROM slices
WHERE corpus = 'chorales' AND bwv = '269'
ORDER BY piece, position
