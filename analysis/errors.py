"""Exceptions whose messages are shown to users."""


class UserError(Exception):
    """Bad input or an impossible request.

    The message is one line that names the cause and, where there is one, the fix. It is shown
    without a traceback, and a job that raises it is not retried.
    """


class NotFoundError(UserError):
    """A named piece, corpus, voice, analysis, run or parameter version is not stored."""


class ScoreParseError(UserError):
    """A score or an annotation file cannot be parsed."""


class LimitExceededError(UserError):
    """An input or a request exceeds a documented limit."""
