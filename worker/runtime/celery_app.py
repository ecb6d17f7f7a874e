"""The Celery application. Its only message is a wake-up signal; jobs are stored in SQL."""

import threading
from functools import cache
from typing import Any

from celery import Celery
lazy from redis.exceptions import AuthenticationError, NoPermissionError

QUEUE_NAME = "hidden-voices"
WORK_TASK_NAME = "hidden_voices.work"
SOCKET_TIMEOUT_SECONDS = 2
SEND_TIMEOUT_SECONDS = 1
MESSAGE_TTL_SECONDS = 60
LOGIN_REFUSED_MESSAGE = "The broker refuses the login in HIDDEN_VOICES_BROKER."
BROKER_UNREACHABLE_MESSAGE = "The broker does not answer."


@cache
def get_celery_app(broker: str) -> Any:
    app = Celery("hidden-voices", set_as_current=False, fixups=[])
    url = _require_tls_verification(broker)
    app.conf.update(
        broker_read_url=url,
        broker_write_url=url,
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
        broker_connection_timeout=SOCKET_TIMEOUT_SECONDS,
        broker_transport_options={
            "socket_timeout": SOCKET_TIMEOUT_SECONDS,
            "socket_connect_timeout": SOCKET_TIMEOUT_SECONDS,
            "socket_keepalive": True,
            "max_retries": 0,
        },
        task_default_queue=QUEUE_NAME,
        task_acks_late=False,
        task_ignore_result=True,
        task_publish_retry=False,
        worker_prefetch_multiplier=1,
        # With remote control enabled, a worker crashes when Redis goes down.
        worker_enable_remote_control=False,
        worker_cancel_long_running_tasks_on_connection_loss=True,
        worker_hijack_root_logger=False,
        worker_redirect_stdouts=False,
    )
    return app


def _require_tls_verification(broker: str) -> str:
    """Add certificate checks, which Celery omits, to a `rediss:` URL. Its own options override."""
    address, _, options = broker.partition("?")
    if not address.lower().startswith("rediss:"):
        return broker
    return f"{address}?ssl_cert_reqs=required&ssl_check_hostname=true&{options}"


def send_wakeup_messages(broker: str, message_count: int = 1) -> str | None:
    """Send wake-up messages; return an error message or None. Workers resend lost messages."""
    app = get_celery_app(broker)
    problem: str | None = BROKER_UNREACHABLE_MESSAGE
    # These import most of Celery and the Redis client, so run them before the timeout starts.
    connection = app.connection_for_write()
    _ = connection.transport, app.amqp.router, app.backend, app.tasks

    def send_messages() -> None:
        nonlocal problem
        try:
            with connection:
                for _ in range(message_count):
                    app.send_task(
                        WORK_TASK_NAME,
                        connection=connection,
                        expires=MESSAGE_TTL_SECONDS,
                        ignore_result=True,
                    )
                problem = None
        except Exception as error:
            problem = problem and format_broker_error(error)

    # Send in a thread, because socket timeouts do not cover the DNS lookup.
    sender = threading.Thread(target=send_messages, daemon=True)
    sender.start()
    sender.join(SEND_TIMEOUT_SECONDS)
    return problem


def format_broker_error(error: BaseException) -> str:
    """Return a message for `error` that contains no password."""
    if isinstance(error, AuthenticationError | NoPermissionError):
        return LOGIN_REFUSED_MESSAGE
    return format_broker_error(error.__cause__) if error.__cause__ else BROKER_UNREACHABLE_MESSAGE
