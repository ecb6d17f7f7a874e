import numpy as np
from lxml import etree

from analysis.models.roughness import compute_interval_roughness
from analysis.rendering import plots


def test_plots_show_their_input_data():
    ranks = {"rank_counts": [5, 3, 2], "transitions": 10, "rank_1": 0.5, "median_rank": 1.5}
    (axes,) = plots.plot_chord_ranks(ranks).axes
    assert [bar.get_height() for bar in axes.patches] == [0.5, 0.3]
    assert "beyond rank 2: 20.0%" in axes.texts[0].get_text()

    candidates = [{"states": k, "bic": bic} for k, bic in [(2, 9), (2, 7), (3, 5), (3, 6)]]
    (axes,) = plots.plot_bic({"candidates": candidates, "states": 3, "bic": 5}).axes
    assert axes.lines[1].get_xydata().tolist() == [[2, 7], [3, 5]]

    (axes,) = plots.plot_interval_roughness("sethares").axes
    assert axes.patches[7].get_height() == compute_interval_roughness("sethares")[60, 67]


def test_image_metadata_names_the_software():
    figure = plots.plot_phrase_states(
        np.arange(3.0), np.array([0, 2, 2]), np.array([0.2, 0.4, 0.4])
    )
    assert etree.fromstring(plots.render_figure(figure)).tag.endswith("svg")
    assert all(b"Hidden Voices" in plots.render_figure(figure, fmt) for fmt in ("svg", "png"))
