"""Fetching checksummed files over HTTP or from a directory; any missing or corrupt file fails."""

import hashlib
import logging
import math
import time
import unicodedata
from collections.abc import Callable, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from pathlib import Path
from urllib.parse import quote, urlsplit
from urllib.request import getproxies, proxy_bypass

import httpx
from platformdirs import user_cache_path
from socksio import SOCKSError

from analysis.errors import UserError
from analysis.io.load import read_file
from analysis.score.limits import MAX_FILE_BYTES

type ProgressCallback = Callable[[int, int], None]  # (completed file count, total file count)

# Delays between attempts at one file, unless Retry-After specifies a longer one.
RETRY_DELAYS_SECONDS = (1, 2, 4, 8)
MAX_RETRY_DELAY_SECONDS = 120
TIMEOUT_SECONDS = 20

log = logging.getLogger(__name__)


def download_files(
    base_url: str, checksums: Mapping[str, str], progress: ProgressCallback
) -> dict[str, bytes]:
    """Download the files in `checksums`, caching each by checksum so that a rerun resumes."""
    cache_directory = user_cache_path("hidden-voices") / "downloads"
    files: dict[str, bytes] = {}
    with _create_client(base_url) as client:
        for path, checksum in checksums.items():
            cache_path = cache_directory / checksum
            try:
                content = _read_cached_file(cache_path)
                files[path] = content or _download_and_cache(client, path, cache_path)
            except UserError as error:
                raise UserError(
                    f"{error}. {len(files)} of {len(checksums)} files are kept: repeat the command "
                    "to fetch the rest, or give a copy of the repository with --from DIR"
                ) from error
            progress(len(files), len(checksums))
    return files


def _create_client(base_url: str) -> httpx.Client:
    """Create an HTTP client for `base_url`, resolving its proxy explicitly.

    HTTPX rejects any unsupported proxy setting in the environment, even one for other URLs.
    """
    url, proxies = urlsplit(base_url), getproxies()
    proxy = None if proxy_bypass(url.netloc) else proxies.get(url.scheme) or proxies.get("all")
    if proxy:
        # GNOME writes socks://, and curl accepts a proxy without a scheme.
        proxy = proxy.replace("socks://", "socks5://") if "://" in proxy else f"http://{proxy}"
    try:
        transport = httpx.HTTPTransport(proxy=proxy)
    except (ValueError, httpx.InvalidURL) as error:
        raise UserError(
            "HTTPS_PROXY or ALL_PROXY must be an http://, https:// or socks5:// address"
        ) from error
    return httpx.Client(
        base_url=base_url, transport=transport, timeout=TIMEOUT_SECONDS, follow_redirects=True
    )


def _read_cached_file(cache_path: Path) -> bytes | None:
    with suppress(OSError):
        if hashlib.sha256(content := cache_path.read_bytes()).hexdigest() == cache_path.name:
            return content
    return None


def _download_and_cache(client: httpx.Client, path: str, cache_path: Path) -> bytes:
    content = _get_with_retries(client, path)
    if hashlib.sha256(content).hexdigest() != cache_path.name:
        raise UserError(f"{path} arrived corrupt (wrong SHA-256)")
    with suppress(OSError):  # a failed cache write only causes another download
        cache_path.parent.mkdir(parents=True, exist_ok=True)
        cache_path.write_bytes(content)
    return content


def _get_with_retries(client: httpx.Client, path: str) -> bytes:
    host = client.base_url.host
    for delay in (*RETRY_DELAYS_SECONDS, None):
        retry_after = 0
        try:
            with client.stream("GET", quote(path)) as response:
                if response.status_code == httpx.codes.NOT_FOUND:
                    raise UserError(f"{path} is missing from the server")
                if response.status_code == httpx.codes.OK:
                    return _read_body(response)
                cause = f"the server answered {response.status_code}"
                retry_after = _parse_retry_after(response)
        except (httpx.RequestError, SOCKSError) as error:
            cause = str(error) or type(error).__name__
        if retry_after > MAX_RETRY_DELAY_SECONDS:
            raise UserError(
                f"{host} limits downloads, and asks to wait {math.ceil(retry_after / 60)} minutes"
            )
        if delay is not None:
            if retry_after:
                log.warning("%s asks to wait %d s. Waiting.", host, retry_after)
            time.sleep(max(delay, retry_after))
    raise UserError(f"could not download {path} from {host} ({cause})")


def _read_body(response: httpx.Response) -> bytes:
    body = bytearray()
    for chunk in response.iter_bytes():
        body += chunk
        if len(body) > MAX_FILE_BYTES:
            break
    return bytes(body)


def _parse_retry_after(response: httpx.Response) -> int:
    """Return Retry-After in seconds. The header is a number or a date (RFC 9110, 10.2.3)."""
    text = response.headers.get("Retry-After", "0")
    try:
        if text.isdecimal():
            return int(text)
        return max(0, math.ceil(parsedate_to_datetime(text).timestamp() - time.time()))
    except ValueError:
        return 0


def read_verified_files(
    directory: Path, checksums: Mapping[str, str], progress: ProgressCallback
) -> dict[str, bytes]:
    if not directory.is_dir():
        raise UserError(f"{directory} is not a folder")
    files = {}
    problems: dict[str, list[str]] = {"missing": [], "corrupt (wrong SHA-256)": []}
    missing, corrupt = problems.values()
    for done_count, (path, checksum) in enumerate(checksums.items(), start=1):
        # macOS stores accents decomposed (NFD), and git on Windows converts line endings.
        variants = (directory / unicodedata.normalize(form, path) for form in ("NFC", "NFD"))
        if local_path := next((file for file in variants if file.is_file()), None):
            data = read_file(local_path)
            for candidate in (data, data.replace(b"\r\n", b"\n")):
                if hashlib.sha256(candidate).hexdigest() == checksum:
                    files[path] = candidate
                    break
            else:
                corrupt.append(path)
        else:
            missing.append(path)
        progress(done_count, len(checksums))
    if missing or corrupt:
        summaries = [
            f"{len(paths)} {kind}, such as {paths[0]}" for kind, paths in problems.items() if paths
        ]
        raise UserError(
            f"of {len(checksums)} published files, {directory} has {'; and '.join(summaries)}"
        )
    return files
