"""Table definitions, one module per subject."""

from importlib import import_module
from pkgutil import iter_modules

from sqlalchemy import MetaData

from store.tables.base import metadata


def load_table_metadata() -> MetaData:
    for module in iter_modules(__path__):
        import_module(f"{__name__}.{module.name}")
    return metadata
