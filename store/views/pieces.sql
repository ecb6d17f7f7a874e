SELECT id, corpus, name, title, composer, work, movement, bwv, parts, bars, time_signature,
       key_signature, licence, source, document, created_at, slicing, version_number
FROM piece_records
WHERE version_of IS NULL
