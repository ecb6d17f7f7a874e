"""Sample annotations for `tests.support.tunes.MENUET`, and helpers to compare analyses."""

from analysis.harmony.annotations.tables import list_romans
from analysis.score.table import QUARTER

ROMANTEXT = """Title: Menuet
Analyst: Ann Lyst, and her class
Time Signature: 3/4
m1 G: I
m2 V65
m3 I
m4 V ||
Note: HC m4 b1
m5 I
m6 IV
m7 I6 b2 V
m8 I ||
Note: PAC m8 b1
"""
COLUMNS = "mn mn_onset globalkey localkey chord figbass chord_type chord_tones root"
OPTIONAL_COLUMNS = "pedal cadence phraseend volta"


def build_tsv(*rows, columns=f"{COLUMNS} {OPTIONAL_COLUMNS}"):
    """Return a TSV table of `rows`, whose cells are separated by "|"."""
    return "".join(
        "\t".join(cells) + "\n" for cells in (columns.split(), *(r.split("|") for r in rows))
    )


DCML = build_tsv(
    "1|0|G|I|I||M|0, 4, 1|0|I||{",
    "2|0|G|I|viio||o|5, 2, -1|5|I",
    "3|0|G|I|I||M|0, 4, 1|0",
    "4|0|G|V|I(4)||M|0, -1, 1|0||IAC|}",
    "5|0|G|I|I6|6|M|4, 1, 0|0|||{",
    "7|1/4|G|I|V43|43|Mm7|2, -1, 1, 5|1",
    "8|0|G|I|I||M|0, 4, 1|0||PAC|}",
)
APPLIED_DCML = build_tsv(
    "1|0|g|i|V/iv||M|0, 4, 1|0|iv|HC",
    "2|0|g|i|V(64)/iv||M|0, -1, -4|0|iv",
    "3|0|g|i|iv(2)||m|1, -4, 0|-1",
    "4|0|g|i|V43/#vi|43|Mm7|5, 2, 4, 8|4|#vi",
    "5|0|g|i|V7(4)/V/V|7|Mm7|3, 2, 4, 1|3|V/V",
    "6|0|g|i|VII||M|-2, 2, -1|-2",
    "7|0|g|i|viio6/V|6|o|3, 0, 6|6|V|DC",
    "8|0|g|i|I/III||M|-3, 1, -2|-3|III|PAC",
    columns=f"{COLUMNS} relativeroot cadence",
)


def format_analysis(analysis):
    """Format the chords as "0 G:I 3 G:V65", with onsets in quarter notes."""
    harmonies = analysis.harmonies
    return " ".join(
        f"{harmonies.onset[row] / QUARTER:g} {harmonies.get_key(row).letter}:{roman}"
        for row, roman in enumerate(list_romans(harmonies))
    )


def dump_analysis(analysis):
    tables = analysis.harmonies, analysis.cadences, analysis.phrases
    ignored = ("confidence", "label", "written_tones", "roman")
    chords, cadences, phrases = (
        {name: column.tolist() for name, column in vars(table).items() if name not in ignored}
        for table in tables
    )
    chords |= {"tones": analysis.harmonies.tones.tolist(), "roman": list_romans(analysis.harmonies)}
    return [chords, cadences, phrases]
