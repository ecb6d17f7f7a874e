-- What follows V7 in minor?
-- The next different chord in the same key, in any inversion. I is the Picardy third.
SELECT to_numeral, count, round(CAST(100 * probability AS NUMERIC), 1) AS percent
FROM progression_stats
WHERE corpus = 'chorales' AND mode = 'minor' AND from_numeral = 'V7'
ORDER BY count DESC, to_numeral
LIMIT 10
