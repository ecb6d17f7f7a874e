"""Options of `fit line` and `fit analysis`."""

from typing import Annotated

import msgspec
from msgspec import Meta


class NetworkFit(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    networks: Annotated[int, Meta(ge=1, le=10)] = 1  # averaged when generating
    channels: Annotated[int, Meta(ge=4, le=128)] = 64
    layers: Annotated[int, Meta(ge=1, le=8)] = 7
    epochs: Annotated[int, Meta(ge=1, le=1000)] = 26
    focus: str = ""  # name prefix; other pieces are sampled less, and not in the last epoch
    seed: Annotated[int, Meta(ge=0)] = 0


class AnalysisFit(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    epochs: Annotated[int, Meta(ge=1, le=1000)] = 6
    folds: Annotated[int, Meta(ge=2, le=100)] = 5  # one of this many groups of works is held out
    seed: Annotated[int, Meta(ge=0)] = 0
