"""Plots of the paper's models, as matplotlib figures that `render_figure` encodes.

They do not use pyplot, so they are safe to call from server threads.
"""

import io
from threading import Lock
from typing import Literal, get_args

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter, StrMethodFormatter

from analysis.arrays import FloatArray, IntArray
from analysis.components import Json
from analysis.models.options import Curve
from analysis.models.roughness import compute_interval_roughness, compute_pure_tone_curve
from analysis.rendering import CREATOR_NAME

ImageFormat = Literal["svg", "png"]

PRIMARY_COLOUR, ACCENT_COLOUR, MUTED_COLOUR = "#24557f", "#c4561d", "#a3abb3"
MIDDLE_C = 60
CURVE_NAMES: frozendict[Curve, str] = frozendict(
    {
        "table-1": "Table 1 curve",
        "sethares": "Sethares (equation 1)",
        "hutchinson-knopoff": "Hutchinson–Knopoff",
    }
)

# matplotlib's fonts are shared between threads.
_render_lock = Lock()


def render_figure(figure: Figure, image_format: ImageFormat = "svg") -> bytes:
    metadata = {"Creator": CREATOR_NAME} | ({"Date": None} if image_format == "svg" else {})
    buffer = io.BytesIO()
    with _render_lock:
        figure.savefig(buffer, format=image_format, dpi=150, metadata=metadata)
    return buffer.getvalue()


def plot_roughness(curve: Curve = "table-1") -> Figure:
    """Plot figure 1: two pure tones, the lower at 440 Hz. Curves other than `curve` are grey."""
    title = "Roughness of two pure tones"
    figure, axes = _create_figure(title, "Hertz above 440", "Share of peak roughness")
    line_styles = iter(("--", ":"))
    for name in get_args(Curve):
        hertz_offsets, roughness = compute_pure_tone_curve(name)
        axes.plot(
            hertz_offsets,
            roughness / roughness.max(),
            color=PRIMARY_COLOUR if name == curve else MUTED_COLOUR,
            linestyle="-" if name == curve else next(line_styles),
            label=f"{CURVE_NAMES[name]}, peak at {hertz_offsets[roughness.argmax()]:.0f} Hz",
        )
    axes.set(xlim=(0, hertz_offsets[-1]), ylim=(0, 1.05))
    axes.legend(frameon=False)
    return figure


def plot_interval_roughness(curve: Curve = "table-1") -> Figure:
    """Plot table 1 over two octaves."""
    title = f"Roughness of two notes: {CURVE_NAMES[curve]}"
    figure, axes = _create_figure(title, "Semitones above middle C", "Roughness")
    semitones = np.arange(25)
    roughness = compute_interval_roughness(curve)[MIDDLE_C, MIDDLE_C + semitones]
    axes.bar(semitones, roughness, color=PRIMARY_COLOUR)
    axes.set_xticks(semitones)
    return figure


def plot_chord_ranks(report: Json) -> Figure:
    """Plot figure 2 from a `boltzmann` component's report."""
    *fractions, tail_fraction = np.array(report["rank_counts"]) / report["transitions"]
    title = f"Rank of the next chord in {report['transitions']:,} transitions"
    figure, axes = _create_figure(title, "Rank among the candidates", "Transitions")
    axes.bar(np.arange(len(fractions)) + 1, fractions, color=PRIMARY_COLOUR)
    axes.yaxis.set_major_formatter(PercentFormatter(xmax=1))
    axes.set(xlim=(0.3, len(fractions) + 0.7), ylim=(0, 1.3 * max(*fractions, 0.001)))
    summary = (
        f"first: {report['rank_1']:.1%}\nmedian rank: {report['median_rank']:g}\n"
        f"beyond rank {len(fractions)}: {tail_fraction:.1%}"
    )
    axes.text(0.98, 0.96, summary, transform=axes.transAxes, ha="right", va="top")
    return figure


def plot_bic(report: Json) -> Figure:
    """Plot the BIC of every candidate in a `phrases` component's report."""
    title = "Choosing the phrase model"
    figure, axes = _create_figure(title, "Hidden states", "BIC (lower is better)")
    states, bic = np.array([(c["states"], c["bic"]) for c in report["candidates"]]).T
    state_counts = np.unique(states)
    axes.plot(states, bic, "o", color=MUTED_COLOUR, markersize=4, label="each start")
    min_bics = [bic[states == count].min() for count in state_counts]
    axes.plot(state_counts, min_bics, "o-", color=PRIMARY_COLOUR, label="best start")
    selected = report["states"], report["bic"]
    axes.plot(*selected, "o", color=ACCENT_COLOUR, markersize=9, label="chosen")
    axes.set_xticks(state_counts)
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.legend(frameon=False)
    return figure


def plot_phrase_states(
    time: FloatArray, states: IntArray, temperatures: FloatArray, *, unit: str = "Quarter notes"
) -> Figure:
    """Plot the phrase state and temperature of each note against `time`."""
    figure = Figure(figsize=(9, 3.8), layout="constrained")
    upper, lower = figure.subplots(2, sharex=True)
    _label_axes(upper, "Phrase states and temperature", "", "State")
    _label_axes(lower, "", unit, "Temperature")
    upper.plot(time, states, "s", color=PRIMARY_COLOUR, markersize=2.5)
    upper.yaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    lower.step(time, temperatures, where="post", color=ACCENT_COLOUR, linewidth=1)
    lower.set_ylim(bottom=0)
    lower.margins(x=0.005)
    upper.margins(x=0.005)
    return figure


def _create_figure(title: str, x_label: str, y_label: str) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(7, 3.8), layout="constrained")
    axes = figure.subplots()
    _label_axes(axes, title, x_label, y_label)
    return figure, axes


def _label_axes(axes: Axes, title: str, x_label: str, y_label: str) -> None:
    axes.set_title(title, loc="left")
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.spines[["top", "right"]].set_visible(False)
