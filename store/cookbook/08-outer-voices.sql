-- How do the outer voices move against each other?
-- At changes of chord, with the semitones that all the voices move together.
SELECT CASE WHEN bass_motion * top_motion < 0 THEN 'contrary'
            WHEN bass_motion * top_motion > 0 THEN 'similar'
            WHEN bass_motion = top_motion THEN 'neither moves'
            ELSE 'oblique' END AS outer_voices,
       count(*) AS changes, round(avg(motion), 1) AS semitones
FROM transitions
WHERE corpus = 'chorales' AND chord_change
GROUP BY 1
ORDER BY changes DESC
