SELECT k.id, COALESCE(p.version_of, p.id) AS piece_id,
       p.corpus, p.name AS piece, p.bwv, l.part, k.version_id,
       v.name || '@' || v.number AS params, v.engine, l.engine_revision, l.seed,
       {{ json_text("l.options", "instrument") }} AS instrument,
       {{ json_text("l.options", "style") }} AS style,
       {{ json_text("l.options", "difficulty") }} AS difficulty,
       {{ json_text("l.options", "pins") }} AS pins,
       k.parent_id, l.edited_bars, k.line_id, k.created_at,
       p.version_of IS NOT NULL AS superseded,
       k.name, k.starred, l.change, NULLIF(a.analyst, '') AS analyst, a.id AS analysis_id,
       l.measures_revision, p.version_number AS piece_version
FROM voice_links k
JOIN lines l ON l.id = k.line_id
JOIN piece_records p ON p.id = k.piece_id
LEFT JOIN versions v ON v.id = k.version_id
LEFT JOIN analysis_records a ON a.id = COALESCE(
    k.analysis_id, (SELECT id FROM analysis_records WHERE piece_id = k.piece_id AND analyst = '')
)
