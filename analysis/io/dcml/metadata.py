"""Read a movement's headings from the `metadata.tsv` and `LICENSE` of its DCML corpus."""

import re
import unicodedata

from analysis.io.dcml.tables import read_rows
from analysis.io.musicxml.signs import sanitize_text

METADATA_FILE, LICENCE_FILE = "metadata.tsv", "LICENSE"
PIECE_COLUMNS = ("piece", "fname", "fnames")  # the name depends on the version of ms3
CREATIVE_COMMONS_PATTERN = re.compile(
    r"Attribution((?:-(?:NonCommercial|ShareAlike|NoDerivatives))*) (\d\.\d)"
)


def read_headings(stem: str, metadata: bytes, licence_text: bytes) -> dict[str, str]:
    """Return the keyword arguments of `create_score_root` that are known for `stem`."""
    cells: dict[str, str] = {}
    for row in read_rows(metadata.decode("utf-8-sig"), "metadata", ()):
        piece = next(filter(None, map(row.get, PIECE_COLUMNS)), "")
        if unicodedata.normalize("NFC", piece) == unicodedata.normalize("NFC", stem):
            cells = {name: sanitize_text(cell) for name, cell in row.items()}
    work = ", ".join(filter(None, (cells.get("worktitle"), cells.get("worknumber"))))
    rights = cells.get("copyright", "")
    if match := CREATIVE_COMMONS_PATTERN.search(licence_text[:500].decode(errors="replace")):
        licence = f"CC BY{re.sub('[a-z]', '', match[1])} {match[2]}"
        rights = rights if licence in rights else "; ".join(filter(None, (rights, licence)))
    headings = {
        "title": cells.get("movementtitle") or work,
        "work": work,
        "number": cells.get("movementnumber", ""),
        "composer": cells.get("composer", ""),
        "rights": rights,
    }
    return {name: text for name, text in headings.items() if text}
