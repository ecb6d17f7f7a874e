"""The `serve` command: runs the web workbench and its API."""

import os
import signal
import socket
from contextlib import suppress
from typing import Annotated

import typer

from analysis.errors import UserError
from app.cli.output import print_status
lazy from app.services.connection import connect_database
lazy from app.services.jobs import run_background_worker
lazy from app.web.auth import AccessPolicy
lazy from app.web.server import Server

commands = typer.Typer()


@commands.command("serve")
def serve_workbench(
    host: Annotated[
        str,
        typer.Option(help="The address to listen on. Beyond loopback, set HIDDEN_VOICES_TOKEN."),
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 selects a free port.")] = 8000,
    allowed_hosts: Annotated[
        list[str] | None,
        typer.Option(
            "--allow-host",
            metavar="NAME",
            help="Another Host header to accept. May be repeated, or set in HIDDEN_VOICES_HOSTS.",
        ),
    ] = None,
) -> None:
    """Open the workbench: see, hear, edit and compare duets in a browser."""
    environment_hosts = os.environ.get("HIDDEN_VOICES_HOSTS", "").replace(",", " ").split()
    hosts = [*(allowed_hosts or ()), *environment_hosts]
    access = AccessPolicy(host, token=os.environ.get("HIDDEN_VOICES_TOKEN"), hosts=hosts)

    with _open_listener(host, port) as listener:
        database = connect_database()
        server = Server(database, access)
        # Uvicorn re-raises the signal after shutdown; running jobs must still be requeued.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(KeyboardInterrupt), run_background_worker(database):
            query = f"/?token={access.link_token}" if access.link_token else ""
            link = _format_listener_url(listener) + query
            print_status(f"The workbench is at {link} (Ctrl-C stops it).")
            server.run([listener])


def _open_listener(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
        # Accepted sockets inherit TCP_NODELAY. Without it, small responses wait 40 ms for an ACK.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return listener
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such address"
        raise UserError(
            f"cannot listen on {host} port {port}: {cause}; try --port or --host"
        ) from error


def _format_listener_url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
