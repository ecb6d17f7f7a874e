import numpy as np
import pytest
from music21 import converter, corpus

from analysis.errors import UserError
from analysis.io.chorales import list_chorale_files, list_paper_chorale_files
from analysis.io.load import convert_to_documents, load_score, parse_document
from analysis.io.musicxml.reader import read_score
from analysis.models.transitions.paper_states import extract_paper_states
from analysis.score.variants import assign_folds, extract_tune_ngrams, group_tunes

FILES = {path.name: path for path in list_paper_chorale_files()}


def test_the_file_list_matches_music21():
    assert list_paper_chorale_files() == corpus.getComposer("bach")
    stems = [path.stem for path in list_chorale_files()]
    assert len(stems) == len(set(stems)) == 409
    assert "bwv846" not in stems


# Grace notes, a tie on which nothing else moves, an obbligato, kern, and an analysis.
@pytest.mark.parametrize(
    "name", ["bwv299.mxl", "bwv412.mxl", "bwv12.7.mxl", "bwv281.krn", "riemenschneider001.rntxt"]
)
def test_the_papers_states_match_chordify(name):
    chords = converter.parse(FILES[name], forceSource=True, storePickle=False).chordify()
    pitches = (sorted(pitch.midi for pitch in chord.pitches) for chord in chords.flatten().notes)
    root = parse_document(convert_to_documents(FILES[name].read_bytes(), name)[0])
    score = read_score(root)
    actual = score.notes.midi[extract_paper_states(score, root).members].tolist()
    assert actual == [chord for chord in pitches if len(chord) == 4] != []


def test_settings_of_one_tune_share_a_group():
    passion = ["244.15", "244.17", "244.44", "244.54", "244.62", "270"]  # in five keys
    others = ["227.1", "227.7", "80.8", "303", "66.6"]
    groups = group_tunes(
        [extract_tune_ngrams(load_score(FILES[f"bwv{n}.mxl"])) for n in passion + others]
    )
    assert groups.tolist() == [0, 0, 0, 0, 0, 0, 1, 1, 2, 2, 3]


def test_folds_are_even_and_keep_groups_whole():
    groups = np.random.default_rng(0).integers(50, size=200)
    folds = assign_folds(groups, 5, seed=0)
    assert all(len(set(folds[groups == group])) == 1 for group in groups)
    assert np.ptp(np.bincount(folds)) <= 2
    assert (folds != assign_folds(groups, 5, seed=1)).any()
    with pytest.raises(UserError, match="different tunes"):
        assign_folds(groups % 3, 5, seed=0)
