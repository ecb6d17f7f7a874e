-- Which changes of key are commonest?
-- Each passage from one local key to another.
SELECT from_key, to_key, count(*) AS changes
FROM transitions
WHERE corpus = 'chorales' AND key_change
GROUP BY from_key, to_key
ORDER BY changes DESC, from_key, to_key
LIMIT 10
