"""Inference: the network ensemble's per-beat probabilities for any texture."""

from dataclasses import dataclass

import numpy as np

from analysis.arrays import FloatArray, IntArray
from analysis.components import Json, decode_array, encode_array
from analysis.errors import UserError
from analysis.ml.network import Float32Array
from analysis.models.network import forward as network
from analysis.models.network.features import (
    BEAT_FEATURE_COUNT,
    CLASS_FEATURE_COUNT,
    PITCH_CLASSES,
    extract_network_features,
)
from analysis.score.frames import EIGHTHS_PER_FRAME, Frames, build_frames
from analysis.score.limits import MAX_BEATS, check_limit
from analysis.score.repeated_bars import find_first_statements
from analysis.score.table import Bars, Notes, Score
from analysis.theory.chords import (
    CHORD_TONES,
    COMMON_QUALITY_COUNT,
)

type NetworkWeights = dict[str, Float32Array]

# (chords, 12): the pitch classes of chord 12 * quality + root.
CHORD_CLASSES = np.array(
    [
        np.isin(PITCH_CLASSES, (tones + root) % 12)
        for tones in CHORD_TONES[:COMMON_QUALITY_COUNT]
        for root in PITCH_CLASSES
    ]
)
CHUNK_FRAMES = 256  # keeps the activations in the CPU cache
SEQUENCE_POOLING_WEIGHT = 0.5  # blend between a bar and the mean of its transpositions


@dataclass(frozen=True, eq=False)
class Prediction:
    """Log probabilities for categorical outputs, and log odds for binary outputs."""

    frames: Frames
    source: IntArray  # the frame that each frame repeats, or its own index
    bass: FloatArray  # (frames, eighths, 12), given that the bass sounds
    rest: FloatArray  # (frames, eighths)
    attack: FloatArray  # (frames, slots)
    texture: FloatArray  # (frames, 12)
    approach: FloatArray  # (frames, 12, semitones up from the previous beat)
    key: FloatArray  # (frames, `Key.number`)
    chord: Float32Array  # (frames, eighths, 12 * quality + root)
    inversion: Float32Array  # (frames, root, eighths, 4), not normalized
    cadence: FloatArray  # (frames, `CADENCE_FAMILIES`, root of the arrival chord)
    perfect: FloatArray  # (frames, root): an authentic cadence there is perfect
    bass_role: Float32Array  # (frames, 12, slots): the note that starts there is a bass note

    @property
    def chord_tone(self) -> FloatArray:
        """(frames, 12): the probability of belonging to the chord."""
        return quantize_scores(
            quantize_scores(np.exp(self.chord[:, 0], dtype=np.float64)) @ CHORD_CLASSES
        )


def quantize_scores(values: FloatArray) -> FloatArray:
    """Round to multiples of 1/4096, so that platform differences in `exp` and `log` vanish."""
    return np.rint(values * 4096) / 4096


def pack_network_weights(weights: NetworkWeights) -> Json:
    """Serialize `weights` as one item of `networks` in a `line` component's data."""
    return {
        name: encode_array(np.rint(values * network.WEIGHT_SCALE).astype("<i2"))
        for name, values in weights.items()
    }


def unpack_networks(data: Json) -> list[NetworkWeights]:
    try:
        networks = [
            {
                name: decode_array(values) / np.float32(network.WEIGHT_SCALE)
                for name, values in n.items()
            }
            for n in data["networks"]
        ]
        networks = [_pad_outputs(weights) for weights in networks]
        probe = np.zeros((1, 12, CLASS_FEATURE_COUNT), np.float32)
        for weights in networks:
            network.run_network(weights, probe, np.zeros((1, BEAT_FEATURE_COUNT), np.float32))
        if len({network.count_layers(weights) for weights in networks}) != 1:
            raise ValueError("the networks differ in depth")
    except (KeyError, IndexError, TypeError, ValueError, AttributeError) as error:
        raise UserError("the network's weights are damaged: export or fit it again") from error
    return networks


def _pad_outputs(weights: NetworkWeights) -> NetworkWeights:
    """Zero-pad the output layer; a model may be fitted with only the outputs the engine needs."""
    padding = (0, network.OUTPUT_COUNT - len(weights["out_bias"]))
    out, bias = np.pad(weights["out"], ((0, 0), padding)), np.pad(weights["out_bias"], padding)
    return weights | {"out": out, "out_bias": bias}


def predict_frames(notes: Notes, bars: Bars, networks: list[NetworkWeights]) -> Prediction:
    """Run `networks` on `notes`, without grace notes. Repeated bars are pooled."""
    frames = build_frames(bars)
    check_limit(len(frames), MAX_BEATS, "beats in one movement")
    outputs = _run_ensemble(*extract_network_features(notes, bars, frames), networks)
    _pool_repeats(
        outputs,
        *find_first_statements(notes, bars, frames, transposed=True),
        SEQUENCE_POOLING_WEIGHT,
    )
    source, no_shift = find_first_statements(notes, bars, frames)
    _pool_repeats(outputs, source, no_shift, 1)

    def get_head(channels: slice | int) -> FloatArray:
        return quantize_scores(outputs.swapaxes(1, 2)[:, channels].astype(np.float64))

    on_beat, late = get_head(network.CHORD), get_head(network.LATE_CHORD)
    chord = np.hstack([on_beat, late]).reshape(len(frames), EIGHTHS_PER_FRAME, -1)
    inversion = outputs[..., network.INVERSION].reshape(len(frames), 12, EIGHTHS_PER_FRAME, 4)
    return Prediction(
        frames=frames,
        source=source,
        bass=_compute_log_softmax(get_head(network.BASS)),
        rest=get_head(network.REST).mean(axis=2),
        attack=get_head(network.ATTACK).mean(axis=2),
        texture=get_head(network.TEXTURE),
        approach=_compute_log_softmax(get_head(network.APPROACH).swapaxes(1, 2)),
        key=_compute_log_softmax(get_head(network.KEY).reshape(len(frames), -1)),
        chord=_compute_log_softmax(chord).astype(np.float32),
        inversion=inversion.copy(),
        cadence=get_head(network.CADENCE),
        perfect=get_head(network.PERFECT),
        bass_role=outputs[..., network.BASS_ROLE].copy(),
    )


def _run_ensemble(
    by_class: Float32Array, by_beat: Float32Array, networks: list[NetworkWeights]
) -> Float32Array:
    """Return the mean of the networks' outputs."""
    radius = sum(network.DILATIONS[: network.count_layers(networks[0])])
    total = np.zeros((len(by_beat), 12, network.OUTPUT_COUNT), dtype=np.float32)
    for start in range(0, len(total), CHUNK_FRAMES):
        margin = min(start, radius)
        rows = slice(start - margin, start + CHUNK_FRAMES + radius)
        for weights in networks:
            outputs = network.run_network(weights, by_class[rows], by_beat[rows])
            total[start : start + CHUNK_FRAMES] += outputs[margin : margin + CHUNK_FRAMES]
    total /= len(networks)
    return total


def _pool_repeats(outputs: Float32Array, source: IntArray, shift: IntArray, weight: float) -> None:
    """Blend each frame in place with the mean of the frames with the same `source`.

    `shift` is each frame's transposition in semitones, and `weight` is the weight of the mean.
    """
    order = np.argsort(source, kind="stable")
    _, starts, counts = np.unique(source[order], return_index=True, return_counts=True)
    for start, count in zip(starts[counts > 1], counts[counts > 1], strict=True):
        rows = order[start : start + count, None]
        aligned = rows, (PITCH_CLASSES + shift[rows]) % 12
        group = outputs[aligned]
        outputs[aligned] = (1 - weight) * group + weight * group.mean(axis=0, dtype=np.float64)


def _compute_log_softmax(logits: FloatArray) -> FloatArray:
    shifted = logits - logits.max(axis=-1, keepdims=True)
    return quantize_scores(shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True)))


class Predictor:
    """The networks of a `line` or `analysis` component. Caches the last prediction."""

    def __init__(self, data: Json) -> None:
        self.data, self._networks = data, unpack_networks(data)
        self._cached: tuple[list[bytes], Prediction] | None = None

    def predict(self, score: Score) -> Prediction:
        notes, cached = score.notes.drop_grace_notes(), self._cached
        key = [column.tobytes() for table in (notes, score.bars) for column in vars(table).values()]
        if cached is None or cached[0] != key:
            cached = self._cached = key, predict_frames(notes, score.bars, self._networks)
        return cached[1]
