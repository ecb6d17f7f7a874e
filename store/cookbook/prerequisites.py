"""The data that each cookbook query requires, and the commands that store it."""

from typing import NamedTuple


class Prerequisite(NamedTuple):
    what: str
    steps: tuple[str, ...]  # the arguments of each CLI command
    corpus: str | None = None  # a published corpus, if adding it satisfies the prerequisite

    @property
    def commands(self) -> list[str]:
        return [f"hidden-voices {step}" for step in self.steps]


PREREQUISITES = frozendict(
    {
        "chorales": Prerequisite(
            "the chorales, or other music that has such a case",
            ("corpus add chorales",),
            "chorales",
        ),
        "solos": Prerequisite("solo pieces, such as the bundled ones", ("demo",), "demo"),
        "bcfb": Prerequisite("the chorales with Bach’s own figures", ("corpus add bcfb",), "bcfb"),
        "voices": Prerequisite("a second voice", ("demo",)),
        "two-versions": Prerequisite(
            "voices by paper and paper-intended with one seed",
            ("demo", "compare paper paper-intended --corpus demo --seed 1"),
        ),
        "labels": Prerequisite("an analyst’s labels for a stored piece", ("analysis attach FILE",)),
        "next-chord-model": Prerequisite(
            "a fitted next-chord model",
            ("corpus add chorales", "fit transitions --corpus chorales --name next"),
        ),
        "figure-model": Prerequisite(
            "a figure model fitted on Bach’s own figures",
            ("corpus add bcfb", "fit figures --corpus bcfb --name mine"),
        ),
        "figures": Prerequisite(
            "predicted figures", ("examples", "figure examples/chorales --out figured")
        ),
    }
)
