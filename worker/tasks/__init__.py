"""The job families, one module each.

A module holds, in order: constants, payloads and results, other types, job builders, handlers,
functions that other modules share, and private helpers.
"""

# Each job kind, as stored in `jobs.kind`, and its handler, which is imported on first use.
HANDLERS = frozendict(
    analyse="worker.tasks.analysis:reanalyse_piece",
    fit_boltzmann="worker.tasks.boltzmann:fit_weights",
    revise="worker.tasks.editing:import_edit",
    extract="worker.tasks.extraction:extract_file",
    figure="worker.tasks.figures:figure_pieces",
    figures_fold="worker.tasks.figures:evaluate_fold",
    figures_split="worker.tasks.figures:split_folds",
    fit_figures="worker.tasks.figures:fit_figures",
    assemble="worker.tasks.fitting:assemble_version",
    select_pieces="worker.tasks.fitting:select_training_pieces",
    figure_voice="worker.tasks.generation:figure_voices",
    generate="worker.tasks.generation:generate_voices",
    attach="worker.tasks.labels:attach_labels",
    measure="worker.tasks.metrics:recompute_metrics",
    fit_analysis="worker.tasks.network:fit_analysis",
    fit_line="worker.tasks.network:combine_networks",
    line_network="worker.tasks.network:train_network",
    fit_phrases="worker.tasks.phrases:select_candidate",
    phrase_candidate="worker.tasks.phrases:train_candidate",
    phrase_symbols="worker.tasks.phrases:extract_symbols",
    reading="worker.tasks.readings:store_reading",
    fit_transitions="worker.tasks.transitions:combine_models",
    next_chord_fold="worker.tasks.transitions:train_fold",
    next_chord_whole="worker.tasks.transitions:train_full_model",
    transition_folds="worker.tasks.transitions:split_folds",
)
