"""Unicode normalization and validation of user-supplied names."""

import unicodedata

from analysis.errors import UserError

MAX_NAME_LENGTH = 64
# The zero-width non-joiner and joiner, which Persian and the Indic scripts require.
ZERO_WIDTH_JOINERS = "\u200c\u200d"
# ASCII equivalents of characters that have no Unicode decomposition.
ASCII_EQUIVALENTS = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe", "’": "'", "♭": "b", "♯": "#"}
)


def normalize_unicode(text: str) -> str:
    """Return `text` in NFC. macOS and other systems store accents decomposed."""
    return unicodedata.normalize("NFC", text)


def fold_for_search(text: str) -> str:
    """Return `text` case-folded and without accents."""
    if text.isascii():
        return text.lower()
    decomposed = unicodedata.normalize("NFKD", text).casefold().translate(ASCII_EQUIVALENTS)
    return "".join(char for char in decomposed if not unicodedata.combining(char))


def validate_name(text: str, kind: str, *, punctuation: str = "._-") -> str:
    """Return `text` in NFC; raise unless it has only letters, digits and `punctuation`.

    `kind` is the type of object being named, for the error message.
    """
    name = normalize_unicode(text)
    symbols = punctuation + ZERO_WIDTH_JOINERS
    has_valid_start = name[:1].isalnum() or name[:1] == "_"
    has_valid_characters = all(unicodedata.category(c)[0] in "LMN" or c in symbols for c in name)
    if not (has_valid_start and has_valid_characters) or len(name) > MAX_NAME_LENGTH:
        raise UserError(
            f"{text!r} is not a {kind} name: use up to {MAX_NAME_LENGTH} letters, digits and '-'"
        )
    return name
