"""Unique names for pieces whose files share a stem."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import count
from pathlib import PurePath

from sqlalchemy import Connection, bindparam, select, update

from store.queries.piece_versions import PieceVersion
from store.queries.pieces import PIECE_IS_CURRENT, is_version_of
from store.tables.pieces import pieces

# This statement runs for every imported file, so it is built once.
_SELECT_BY_NAME = select(pieces.c.id).where(
    pieces.c.corpus == bindparam("corpus"),
    pieces.c.name == bindparam("name"),
    pieces.c.id != bindparam("but"),
    PIECE_IS_CURRENT,
)


def is_piece_name_taken(connection: Connection, corpus: str, name: str, *, exclude_id: int) -> bool:
    parameters = {"corpus": corpus, "name": name, "but": exclude_id}
    return connection.scalar(_SELECT_BY_NAME, parameters) is not None


def assign_unique_names(
    connection: Connection, new: PieceVersion, conflicts: Sequence[PieceVersion]
) -> dict[str, str]:
    """Name `new` and its `conflicts` by the shortest path suffixes that distinguish them.

    Return the names that changed, by old name. The name of `new` has the key "".
    """
    conflicts = [conflict for conflict in conflicts if "name" not in (conflict.edits or {})]
    candidates = {
        piece.id: _list_candidate_names(piece.file_stem, piece.path) for piece in (*conflicts, new)
    }
    if new.tune:  # a tune in a multi-tune file is named by its title
        candidates[new.id] = [new.name, f"{new.file_stem}/{new.name}"]
    name_counts = Counter(name for names in candidates.values() for name in names)

    def is_available(name: str, piece: PieceVersion) -> bool:
        return not is_piece_name_taken(connection, piece.corpus, name, exclude_id=piece.id)

    def find_unique_name(piece: PieceVersion) -> str | None:
        unique = (name for name in candidates[piece.id] if name_counts[name] == 1)
        return next((name for name in unique if is_available(name, piece)), None)

    renamed = {}

    def save_name(piece: PieceVersion, name: str, key: str) -> None:
        if name != piece.name:
            connection.execute(update(pieces).where(is_version_of(piece.id)).values(name=name))
            renamed[key] = name

    for conflict in conflicts:
        save_name(conflict, find_unique_name(conflict) or conflict.name, conflict.name)
    numbered = (new.name + f"-{number}" * (number > 1) for number in count(1))
    save_name(new, find_unique_name(new) or next(n for n in numbered if is_available(n, new)), "")
    return renamed


@lru_cache(maxsize=2**14)  # some collections name every file `score`
def _list_candidate_names(name: str, file_path: str) -> list[str]:
    """List `name` with ever more parent directories, then the same with the file extension."""
    path = PurePath(file_path)
    directories = [part for part in path.parent.parts if part not in (path.anchor, "..")]
    return [
        "/".join([*directories[start:], leaf])
        for leaf in dict.fromkeys([name, name + path.suffix])
        for start in range(len(directories), -1, -1)
    ]
