-- Where does Bach write parallel fifths?
-- In the four-part chorales, except from one phrase into the next.
SELECT t.bwv, t.bar, t.beat, t.parallel_fifths AS voices, t.from_notes, t.to_notes
FROM transitions t JOIN pieces p ON p.id = t.piece_id
WHERE p.corpus = 'chorales' AND p.parts = 4 AND t.parallel_fifths IS NOT NULL AND NOT t.from_fermata
ORDER BY t.piece, t.position
