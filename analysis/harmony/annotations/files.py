"""Reading of label files, in RomanText or as a DCML table."""

import io
import re

from analysis.errors import UserError
from analysis.harmony.annotations.dcml import read_dcml
from analysis.harmony.annotations.romantext import read_romantext
from analysis.harmony.tables import Analysis
from analysis.score.limits import check_limit
from analysis.score.table import Bars

LABEL_SUFFIXES = (".rntxt", ".txt", ".tsv")
MAX_LABEL_BYTES = 5_000_000
DCML_ANALYST = "DCML"  # DCML tables do not name an analyst
MAX_ANALYST_NAME_LENGTH = 64


def read_labels(content: bytes, bars: Bars, file_name: str | None = None) -> Analysis:
    """Parse `content`. Warnings name `file_name`; without it, as on a re-read, there are none."""
    text = _decode_text(content)
    return read_dcml(text, bars, file_name) if _is_dcml_table(text) else read_romantext(text, bars)


def parse_analyst_name(content: bytes) -> str | None:
    """Return the first analyst named in `content`, or None."""
    text = _decode_text(content)
    if _is_dcml_table(text):
        return DCML_ANALYST
    match = re.search(r"^[ \t]*Analyst:[ \t]*(\w[\w .'&-]*)", text, re.IGNORECASE | re.MULTILINE)
    return (match and match[1].strip()[:MAX_ANALYST_NAME_LENGTH]) or None


def _decode_text(content: bytes) -> str:
    check_limit(len(content), MAX_LABEL_BYTES, "bytes of labels")
    if b"\0" in content:
        raise UserError("not UTF-8 text: save the labels as that, in RomanText or a DCML table")
    return io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig", errors="replace").read()


def _is_dcml_table(text: str) -> bool:
    return bool(re.search(r"(?im)^[^:\n]*\b(mn|chord_tones)\b", text[:2000]))
