"""Saving, finding and loading parameter versions and their components."""

from dataclasses import dataclass

import msgspec
from sqlalchemy import ColumnElement, Connection, insert, select

from analysis.components import Component, Json, Parameters, Provenance, compute_digest
from analysis.errors import NotFoundError, UserError
from analysis.parameters.builtins import load_builtin, read_builtin_versions
from analysis.parameters.engines import complete_settings
from store.bulk import build_insert_or_ignore
from store.database import Database
from store.locks import acquire_lock
from store.names import normalize_unicode, validate_name
from store.tables.parameters import components, version_components, versions

MAX_CACHED_COMPONENTS = 8

_component_cache: dict[str, Component] = {}


@dataclass(frozen=True)
class Version:
    id: int
    name: str
    number: int
    engine: str
    settings: Json
    digest: str  # of the engine, settings and components
    parent_id: int | None
    description: str
    components: dict[str, str]  # component kind to digest

    @property
    def label(self) -> str:
        return f"{self.name}@{self.number}"


def validate_version_name(text: str) -> str:
    """Return `text` normalized; raise if it is invalid or the name of a built-in version."""
    name = validate_name(text, "version")
    if name in read_builtin_versions():
        raise UserError(f"{name!r} is built in; choose another name")
    return name


def save_component(connection: Connection, component: Component) -> str:
    component_digest = compute_digest(component)
    row = {"digest": component_digest, **msgspec.structs.asdict(component)}
    connection.execute(build_insert_or_ignore(connection, components), row)
    return component_digest


def add_version(
    connection: Connection,
    name: str,
    *,
    engine: str,
    settings: Json,
    component_digests: dict[str, str],
    description: str,
    parent_id: int | None = None,
    number: int | None = None,
) -> Version:
    """Add the next version of `name`. `component_digests` maps each kind to a stored component.

    If the latest version has the same content, return it and add nothing.
    """
    settings = complete_settings(engine, settings)
    acquire_lock(connection, "versions")
    version_digest = compute_digest([engine, settings, component_digests])
    if number is None:
        latest = find_latest_version(connection, name)
        if latest and latest.digest == version_digest:
            return latest
        number = latest.number + 1 if latest else 1
    row = {
        "name": name,
        "number": number,
        "engine": engine,
        "settings": settings,
        "digest": version_digest,
        "parent_id": parent_id,
        "description": description,
    }
    version_id = connection.execute(insert(versions).returning(versions.c.id), row).scalar_one()
    for kind, component in component_digests.items():
        link = {"version_id": version_id, "kind": kind, "component": component}
        connection.execute(insert(version_components), link)
    return get_version(connection, version_id)


def save_parameters(
    connection: Connection,
    name: str,
    parameters: Parameters,
    *,
    description: str,
    number: int | None = None,
) -> Version:
    digests = {kind: save_component(connection, c) for kind, c in parameters.components.items()}
    return add_version(
        connection,
        name,
        engine=parameters.engine,
        settings=parameters.settings,
        component_digests=digests,
        description=description,
        number=number,
    )


def install_builtin_versions(database: Database) -> None:
    """Store the built-in versions that this database lacks."""
    with database.read() as connection:
        if not _list_missing_builtins(connection):
            return
    with database.write() as connection:
        acquire_lock(connection, "versions")
        for name in _list_missing_builtins(connection):
            builtin, parameters = read_builtin_versions()[name], load_builtin(name)
            save_parameters(
                connection, name, parameters, description=builtin.description, number=builtin.number
            )


def load_all_versions(connection: Connection) -> list[Version]:
    return _query_versions(connection)


def get_version(connection: Connection, version_id: int) -> Version:
    (version,) = _query_versions(connection, versions.c.id == version_id)
    return version


def find_latest_version(connection: Connection, name: str) -> Version | None:
    return next(reversed(_query_versions(connection, versions.c.name == name)), None)


def find_version(connection: Connection, reference: str) -> Version:
    """Resolve `reference`: `NAME@N`, or `NAME` for its latest version."""
    name, _, number = normalize_unicode(reference).partition("@")
    same_name = _query_versions(connection, versions.c.name == name)
    matches = [version for version in same_name if number in ("", str(version.number))]
    if not matches:
        names = sorted({version.name for version in load_all_versions(connection)})
        available = [version.label for version in same_name] or names
        raise NotFoundError(f"no parameter version {reference!r}; there are {', '.join(available)}")
    return matches[-1]


def load_component_metadata(
    connection: Connection, component_digest: str
) -> tuple[Provenance, Json]:
    """Return a component's provenance and report, without loading its data."""
    query = select(*components.c["provenance", "report"]).filter_by(digest=component_digest)
    provenance, report = connection.execute(query).one()
    return msgspec.convert(provenance, Provenance), report


def load_component(connection: Connection, component_digest: str) -> Component:
    # The key is a content digest, so one cache is valid for every database.
    if (component := _component_cache.get(component_digest)) is None:
        if len(_component_cache) >= MAX_CACHED_COMPONENTS:
            _component_cache.clear()
        query = select(components).where(components.c.digest == component_digest)
        row = connection.execute(query).one()
        component = msgspec.convert(row, Component, from_attributes=True)
        _component_cache[component_digest] = component
    return component


def load_parameters(connection: Connection, version: Version) -> Parameters:
    by_kind = {kind: load_component(connection, key) for kind, key in version.components.items()}
    return Parameters(version.engine, complete_settings(version.engine, version.settings), by_kind)


def _list_missing_builtins(connection: Connection) -> list[str]:
    builtins = read_builtin_versions()
    query = select(versions.c.name, versions.c.number).where(versions.c.name.in_(builtins))
    stored = {(name, number) for name, number in connection.execute(query)}
    return [name for name, builtin in builtins.items() if (name, builtin.number) not in stored]


def _query_versions(connection: Connection, *conditions: ColumnElement[bool]) -> list[Version]:
    columns = [column for column in versions.c if column.name != "created_at"]
    query = (
        select(*columns, version_components.c.kind, version_components.c.component)
        .select_from(versions.outerjoin(version_components))
        .where(*conditions)
    )
    by_id: dict[int, Version] = {}
    for row in connection.execute(query):
        fields = {column.name: row._mapping[column] for column in columns}
        version = by_id.setdefault(row.id, Version(**fields, components={}))
        if row.kind:
            version.components[row.kind] = row.component
    return sorted(by_id.values(), key=lambda version: (version.name, version.number))
