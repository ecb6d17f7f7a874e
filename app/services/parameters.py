"""Deriving, comparing, exporting and importing parameter versions."""

from collections.abc import Sequence
from typing import Annotated, Literal

import msgspec

from analysis.components import Json, Parameters, compute_digest
from analysis.errors import LimitExceededError, UserError
from analysis.parameters.builtins import DEFAULT_VOICE, read_builtin_versions
from analysis.parameters.engines import VOICE_ENGINES, complete_settings
from analysis.parameters.settings import describe_settings, parse_engine_settings
from store.database import Database
from store.names import normalize_unicode
from store.queries import parameters as parameter_queries
from store.queries.parameters import Version

MAX_EXPORT_BYTES = 64 << 20


class ExportedVersion(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    format: Literal["hidden-voices-parameters/1"]
    name: str
    number: Annotated[int, msgspec.Meta(ge=1, le=10**6)]
    description: str
    digest: str
    parameters: Parameters


def list_versions(database: Database) -> list[Json]:
    with database.read() as connection:
        versions = parameter_queries.load_all_versions(connection)
    labels = {version.id: version.label for version in versions}
    return [
        {
            "params": version.label,
            "engine": version.engine,
            "parent": labels.get(version.parent_id or 0),
            "components": " ".join(sorted(version.components)),
            "description": version.description,
        }
        for version in versions
    ]


def describe_version(database: Database, reference: str) -> Json:
    """Return the settings, lineage and provenance of a version, without its model data."""
    with database.read() as connection:
        version = parameter_queries.find_version(connection, reference)
        components = {}
        for kind, digest in sorted(version.components.items()):
            provenance, report = parameter_queries.load_component_metadata(connection, digest)
            components[kind] = {
                "digest": digest,
                **msgspec.to_builtins(provenance),
                "report": report,
            }
        lineage, ancestor = [], version
        while ancestor.parent_id:
            ancestor = parameter_queries.get_version(connection, ancestor.parent_id)
            lineage.append(ancestor.label)
    return {
        "params": version.label,
        "engine": version.engine,
        "description": version.description,
        "digest": version.digest,
        "lineage": lineage,
        "settings": complete_settings(version.engine, version.settings),
        "setting_help": describe_settings(version.engine),
        "components": components,
    }


def diff_versions(database: Database, references: Sequence[str]) -> list[Json]:
    """Return one row for each setting or component that differs among `references`."""
    columns = {}
    for version in (describe_version(database, reference) for reference in references):
        models = {
            f"{kind} model": format_component_summary(component)
            for kind, component in version["components"].items()
        }
        columns[version["params"]] = {"engine": version["engine"], **version["settings"], **models}
    return [
        {"parameter": name} | {label: values.get(name) for label, values in columns.items()}
        for name in dict.fromkeys(name for values in columns.values() for name in values)
        if len({compute_digest(values.get(name)) for values in columns.values()}) > 1
    ]


def format_component_summary(component: Json) -> str:
    piece_count = len(component["pieces"])
    return f"{component['digest'][:8]} ({piece_count} pieces of {component['corpus']})"


def derive_version(database: Database, base: str, name: str, changes: Json) -> Version:
    """Store `base` with `changes` as a new version of `name`, unless its latest is identical."""
    name = parameter_queries.validate_version_name(name)
    with database.write() as connection:
        parent = parameter_queries.find_version(connection, base)
        base_settings = complete_settings(parent.engine, parent.settings)
        overrides = parse_engine_settings(parent.engine, changes)
        settings = complete_settings(parent.engine, base_settings | overrides)
        changed = {
            setting: value for setting, value in settings.items() if value != base_settings[setting]
        }
        if not changed:
            if parent == parameter_queries.find_latest_version(connection, name):
                return parent
            raise UserError(f"{parent.label} has those settings already, so nothing is stored")
        return parameter_queries.add_version(
            connection,
            name,
            engine=parent.engine,
            settings=settings,
            component_digests=parent.components,
            description=", ".join(f"{setting} = {value}" for setting, value in changed.items()),
            parent_id=parent.id,
        )


def export_version(database: Database, reference: str, *, component: str | None = None) -> bytes:
    with database.read() as connection:
        version = parameter_queries.find_version(connection, reference)
        loaded = parameter_queries.load_parameters(connection, version)
    # Export the settings exactly as stored, because the digest covers those.
    parameters = msgspec.structs.replace(loaded, settings=version.settings)
    exported = ExportedVersion(
        "hidden-voices-parameters/1",
        version.name,
        version.number,
        version.description,
        version.digest,
        parameters,
    )
    content = parameters.get_component(component) if component else exported
    return msgspec.json.encode(content) + b"\n"


def import_version(database: Database, content: bytes, *, name: str | None = None) -> Version:
    """Store an exported version, unless `name` already has a version with the same digest."""
    if len(content) > MAX_EXPORT_BYTES:
        raise LimitExceededError(
            f"not a file from `params export`: it is over {MAX_EXPORT_BYTES >> 20} MB"
        )
    try:
        exported = msgspec.json.decode(content, type=ExportedVersion)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise UserError(f"not a file from `params export`: {error}") from error
    parameters = exported.parameters
    digests = {kind: compute_digest(component) for kind, component in parameters.components.items()}
    engine, settings = parameters.engine, parameters.settings
    if compute_digest([engine, settings, digests]) != exported.digest:
        raise UserError("the file changed after export; import the original, then `params derive`")
    name = normalize_unicode(name or exported.name)
    current_digest = compute_digest([engine, complete_settings(engine, settings), digests])
    with database.write() as connection:
        versions = parameter_queries.load_all_versions(connection)
        same_name = [version for version in versions if version.name == name]
        for version in same_name:
            if version.digest in (current_digest, exported.digest):
                return version
        numbers = [version.number for version in same_name]
        number = exported.number
        if name not in read_builtin_versions():
            name = parameter_queries.validate_version_name(name)
            number = max(number, max(numbers, default=0) + 1)
        # A built-in from an earlier release keeps its number, below the current built-in's.
        elif (
            name != exported.name
            or number in numbers
            or number > read_builtin_versions()[name].number
        ):
            raise UserError(f"this differs from the built-in {name!r}: import it with --name")
        return parameter_queries.save_parameters(
            connection, name, parameters, description=exported.description, number=number
        )


def list_voice_version_labels(database: Database) -> list[str]:
    """Return the labels of the versions that generate voices, with the default first."""
    labels = [row["params"] for row in list_versions(database) if row["engine"] in VOICE_ENGINES]
    defaults = [label for label in labels if label.partition("@")[0] == DEFAULT_VOICE]
    return list(dict.fromkeys(defaults[-1:] + labels))
