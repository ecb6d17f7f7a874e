from dataclasses import replace

import pytest

from analysis.evaluation.analysis_agreement import compute_analysis_agreement, sum_agreements
from analysis.harmony.annotations.completion import complete_analysis
from analysis.harmony.annotations.files import read_labels
from analysis.score.table import QUARTER
from tests.analysis.annotations.samples import ROMANTEXT, format_analysis
from tests.support.tunes import MENUET, build_tune

SOLO = build_tune(MENUET)


def parse_labels(text, score=SOLO):
    return read_labels(text.encode(), score.bars)


def test_an_analysis_agrees_with_itself():
    analysis = parse_labels(ROMANTEXT)
    assert set(compute_analysis_agreement(SOLO, analysis, analysis).to_percentages().values()) == {
        100
    }


def test_a_solo_is_counted_on_the_beats_that_the_reference_covers():
    estimated = parse_labels("m1 G: I b1.5 V b2 I\nm2 D: I b3 V\nm8 I")
    counts = compute_analysis_agreement(SOLO, estimated, parse_labels("m1 G: I\nm2 V"))
    assert counts[:4] == (3, 5, 3, 6)
    assert "cadences" not in counts.to_percentages()


def test_several_parts_are_counted_by_the_length_of_each_slice():
    duet = build_tune("G4*1/2 A4*5/2", "G3*3")
    counts = compute_analysis_agreement(
        duet, parse_labels("m1 G: I b1.5 V", duet), parse_labels("m1 G: I", duet)
    )
    assert counts[:4] == (3, 0.5, 0.5, 3)


def test_cadences_are_matched_one_to_one_within_a_quarter_note():
    def build_cadences(*entries):
        return parse_labels("m1 G: I\nm8 I\n" + "".join(f"Note: {entry}\n" for entry in entries))

    estimated = build_cadences("PAC m2 b3", "IAC m3 b2", "PAC m6 b2.5", "HC m8")
    counts = compute_analysis_agreement(
        SOLO, estimated, build_cadences("IAC m3", "PAC m6", "PAC m8")
    )
    assert counts.cadence_counts[0].tolist() == [1, 3, 3]
    totals = sum_agreements([counts, compute_analysis_agreement(SOLO, estimated, estimated)])
    assert totals.to_percentages()["cadences"] == pytest.approx(100 * 2 * 4 / 12)


def test_each_kind_of_cadence_is_scored_apart():
    estimated = parse_labels(ROMANTEXT + "Note: HC m2\nNote: IAC m3")
    reference = parse_labels(ROMANTEXT + "Note: PAC m3\nNote: DC m6")
    percentages = compute_analysis_agreement(SOLO, estimated, reference).to_percentages()
    expected = {"cadences": 100, "PAC": 200 / 3, "IAC": 0, "HC": 200 / 3, "DC": 0}
    assert percentages == pytest.approx({"key": 100, "root": 100, "both": 100} | expected)


def test_the_estimated_analysis_fills_gaps_in_an_annotation():
    estimated = parse_labels(ROMANTEXT)
    merged = complete_analysis(parse_labels("m2 G: vi b3 NC\nm4 ii"), estimated)
    assert format_analysis(merged).startswith("0 G:I 3 G:vi 5 G:V65 6 G:I 9 G:ii 12 G:I 15 G:IV")
    assert merged.harmonies.duration.sum() == SOLO.length
    assert (merged.cadences.onset // QUARTER).tolist() == [21]
    assert merged.phrases is estimated.phrases


def test_estimated_cadences_are_used_only_if_the_analyst_marks_none():
    estimated = parse_labels(ROMANTEXT)
    unmarked = replace(estimated, cadences=estimated.cadences[:0])
    assert complete_analysis(unmarked, estimated).cadences.kind.tolist() == ["HC", "PAC"]
    one_cadence = replace(estimated, cadences=estimated.cadences[:1])
    assert complete_analysis(one_cadence, estimated).cadences.kind.tolist() == ["HC"]
