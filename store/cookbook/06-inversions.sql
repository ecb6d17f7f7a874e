-- Which chords does Bach invert?
-- The percentage of each kind of chord in each position, by the time that it sounds.
WITH heard AS (
    SELECT quality, inversion, sum(duration) AS quarters
    FROM slices
    WHERE corpus = 'chorales'
    GROUP BY quality, inversion
)
SELECT quality,
       round(100 * sum(CASE WHEN inversion = 0 THEN quarters ELSE 0 END) / sum(quarters)) AS root,
       round(100 * sum(CASE WHEN inversion = 1 THEN quarters ELSE 0 END) / sum(quarters)) AS first,
       round(100 * sum(CASE WHEN inversion = 2 THEN quarters ELSE 0 END) / sum(quarters)) AS second,
       round(100 * sum(CASE WHEN inversion = 3 THEN quarters ELSE 0 END) / sum(quarters)) AS third
FROM heard
GROUP BY quality
ORDER BY sum(quarters) DESC
