"""The JSON API. Each route's docstring is its OpenAPI description."""

from app.web.api import analyses, implied_voices, parameters, pieces, research, runs, sheets, voices

ROUTERS = [
    module.router
    for module in (pieces, analyses, voices, sheets, implied_voices, runs, parameters, research)
]
