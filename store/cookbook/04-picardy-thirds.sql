-- How often does a chorale in minor end on a major chord?
-- The last chord of each piece that ends in a minor key: I is the Picardy third, V a half close.
SELECT s.numeral, count(*) AS pieces
FROM pieces p
JOIN slices s ON s.piece_id = p.id
  AND s.position = (SELECT max(position) FROM slices WHERE piece_id = p.id)
WHERE p.corpus = 'chorales' AND s.mode = 'minor'
GROUP BY s.numeral
ORDER BY pieces DESC, s.numeral
