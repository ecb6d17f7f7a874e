"""Job execution settings from environment variables."""

import math
import os
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from analysis.errors import UserError
from worker.runtime.logs import get_log_level

DEFAULT_LEASE_SECONDS = 15
RENEWALS_PER_LEASE = 5
# These kinds process one score. All other kinds belong to a fit, which may take hours.
QUICK_JOB_KINDS = frozenset(
    {
        "extract",
        "analyse",
        "attach",
        "reading",
        "generate",
        "revise",
        "measure",
        "figure",
        "figure_voice",
    }
)
QUICK_JOB_TIMEOUT_SECONDS = 10 * 60
LONG_JOB_TIMEOUT_SECONDS = 12 * 60 * 60
MAX_SETTING_VALUE = 10_000_000
CPU_QUOTA_PATH = Path("/sys/fs/cgroup/cpu.max")


@dataclass(frozen=True)
class JobTimeouts:
    lease_seconds: float
    time_limit_seconds: float | None  # if set, applies to every job kind

    @property
    def renewal_seconds(self) -> float:
        return self.lease_seconds / RENEWALS_PER_LEASE

    def get_time_limit(self, kind: str) -> float:
        return self.time_limit_seconds or (
            QUICK_JOB_TIMEOUT_SECONDS if kind in QUICK_JOB_KINDS else LONG_JOB_TIMEOUT_SECONDS
        )


def get_job_timeouts() -> JobTimeouts:
    return JobTimeouts(
        _read_positive_setting("HIDDEN_VOICES_LEASE") or DEFAULT_LEASE_SECONDS,
        _read_positive_setting("HIDDEN_VOICES_TIME_LIMIT"),
    )


def get_broker_url() -> str | None:
    text = os.environ.get("HIDDEN_VOICES_BROKER")
    if not text:
        return None
    try:
        url = urlsplit(text)
        # An unescaped / or # in a password makes its first part parse as the host and port.
        is_well_formed = "@" not in url.path + url.query + url.fragment and url.port != 0
        has_valid_path = url.path in ("", "/") or url.path[1:].isdecimal()
        if url.scheme in ("redis", "rediss") and url.hostname and is_well_formed and has_valid_path:
            return text
    except ValueError:
        pass
    raise UserError("HIDDEN_VOICES_BROKER is not a URL such as redis://:password@host:6379/0")


def count_usable_cores() -> int:
    """Return `HIDDEN_VOICES_PROCESSES`, else the core count within CPU affinity and quota."""
    if configured := _read_positive_setting("HIDDEN_VOICES_PROCESSES"):
        return math.ceil(configured)
    cores = os.process_cpu_count() or 1
    try:
        quota, period = map(int, CPU_QUOTA_PATH.read_bytes().split())
    except OSError, ValueError:  # no cgroup file, or the quota is "max"
        return cores
    return min(cores, math.ceil(quota / period))


def validate_worker_settings() -> None:
    """Raise `UserError` for an invalid setting, before any job is enqueued."""
    get_job_timeouts()
    get_broker_url()
    count_usable_cores()
    get_log_level()


def _read_positive_setting(name: str) -> float | None:
    text = os.environ.get(name)
    if not text:
        return None
    try:
        if 0 < float(text) <= MAX_SETTING_VALUE:
            return float(text)
    except ValueError:
        pass
    raise UserError(f"{name} must be a number above 0, up to {MAX_SETTING_VALUE:,}")
