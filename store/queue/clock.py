"""The database's clock, so that leases do not depend on the workers' clocks."""

from typing import Any

from sqlalchemy import Double
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.functions import FunctionElement


class _DatabaseTime(FunctionElement[float]):
    type = Double()
    inherit_cache = True


@compiles(_DatabaseTime, "postgresql")
def _compile_for_postgresql(*_: Any, **__: Any) -> str:
    return "date_part('epoch', clock_timestamp())"


@compiles(_DatabaseTime, "sqlite")
def _compile_for_sqlite(*_: Any, **__: Any) -> str:
    return "((julianday('now') - julianday('1970-01-01')) * 86400)"


DATABASE_TIME = _DatabaseTime()  # Unix time in seconds
