-- What range does each voice of the choir sing?
-- MIDI numbers in the four-part chorales; part 1 is the soprano, and middle C is 60.
SELECT n.part, min(n.midi) AS lowest, round(avg(n.midi), 1) AS mean, max(n.midi) AS highest
FROM pieces p JOIN notes n ON n.piece_id = p.id
WHERE p.corpus = 'chorales' AND p.parts = 4
GROUP BY n.part
ORDER BY n.part
