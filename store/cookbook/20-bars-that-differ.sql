-- Which bars differ between two versions?
-- Notes that only one of paper and paper-intended writes, for the same piece, options and seed.
-- needs: two-versions
WITH pairs AS (
    SELECT a.id AS one, b.id AS other, a.piece, a.seed
    FROM voices a
    JOIN voices b ON b.piece_id = a.piece_id AND b.part = a.part AND b.seed = a.seed
      AND b.instrument = a.instrument AND b.style = a.style AND b.difficulty = a.difficulty
    WHERE a.params = 'paper@2' AND b.params = 'paper-intended@2'
      AND a.parent_id IS NULL AND b.parent_id IS NULL
), unmatched AS (
    SELECT p.one, p.other, p.piece, p.seed, n.bar, n.onset
    FROM pairs p JOIN voice_notes n ON n.voice_id IN (p.one, p.other)
    GROUP BY p.one, p.other, p.piece, p.seed, n.bar, n.onset, n.duration, n.midi
    HAVING count(*) = 1
)
SELECT piece, seed, bar, count(DISTINCT onset) AS notes
FROM unmatched
GROUP BY one, other, piece, seed, bar
ORDER BY notes DESC, piece, seed, min(onset)
LIMIT 20
