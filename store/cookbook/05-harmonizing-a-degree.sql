-- How does Bach harmonize the second degree in the melody?
-- Chords on the beat in major. Change top_degree to ask about another.
SELECT roman, count(*) AS beats
FROM slices
WHERE corpus = 'chorales' AND mode = 'major' AND top_degree = 2 AND beat IN (1, 2, 3, 4)
GROUP BY roman
ORDER BY beats DESC, roman
LIMIT 10
