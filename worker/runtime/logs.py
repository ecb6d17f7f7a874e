"""Logging configuration for workers and their child processes. Logs go to standard error."""

import logging
import os

from analysis.errors import UserError

LOG_LEVELS = ("debug", "info", "warning", "error")


def get_log_level(default: str = "") -> int:
    """Return the level in `HIDDEN_VOICES_LOG`, else `default`; 0 disables logging."""
    name = os.environ.get("HIDDEN_VOICES_LOG", "").lower() or default
    if name and name not in LOG_LEVELS:
        raise UserError(f"HIDDEN_VOICES_LOG must be one of {', '.join(LOG_LEVELS)}")
    return logging.getLevelNamesMapping()[name.upper() or "NOTSET"]


def configure_logging(level: int) -> None:
    """Log the `worker` package at `level`, and libraries at warning level."""
    if level:
        logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
        logging.getLogger("worker").setLevel(level)
