"""What the shipped models were trained on."""

import re

from analysis.parameters.builtins import load_builtin, read_builtin_versions

SOLO_WORKS = re.compile(r"BWV ?(995|100[1-9]|101[0-2])(?![0-9])", re.IGNORECASE)


def test_every_shipped_model_lists_its_licensed_pieces_and_none_is_a_solo():
    components = [
        c for name in read_builtin_versions() for c in load_builtin(name).components.values()
    ]
    for component in components:
        pieces = component.provenance.pieces
        assert len(pieces) > 100, component.kind
        assert all(piece.licence and len(piece.sha256) == 64 for piece in pieces), component.kind
        assert not [piece.name for piece in pieces if SOLO_WORKS.search(piece.name)]
    assert {component.kind for component in components} == {"line", "phrases", "figures"}
