"""Other platforms, simulated on this one."""

import mimetypes
import re
import sys
import threading
import tomllib

import pytest
import verovio
from packaging.requirements import Requirement

from analysis.errors import UserError
from analysis.io.load import parse_document
from analysis.rendering.engraving import systems
from analysis.rendering.formats import render_document
from app.services.connection import connect_database
from store.database import Database, resolve_database_url
from tests.app.web import sites
from tests.support.data import REPOSITORY
from tests.support.tunes import MENUET, build_tune_xml


@pytest.mark.parametrize(
    ("system", "machine", "excluded"),
    [
        ("win32", "AMD64", set()),
        ("darwin", "arm64", set()),
        ("linux", "x86_64", set()),
        ("win32", "ARM64", {"psycopg[binary]"}),
    ],
)
def test_a_package_is_excluded_only_where_it_has_no_wheel(system, machine, excluded):
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]
    platform = {"sys_platform": system, "platform_machine": machine}
    requirements = [
        requirement
        for requirement in project["dependencies"]
        if (marker := Requirement(requirement).marker) and not marker.evaluate(platform)
    ]
    assert {requirement.partition(">")[0] for requirement in requirements} == excluded


def test_without_libpq_postgresql_is_refused_in_one_line(monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(UserError, match="libpq"):
        Database(resolve_database_url("postgresql://127.0.0.1:1/voices"))


def test_scripts_are_served_as_scripts_despite_a_wrong_system_mime_type(tmp_path):
    mimetypes.add_type("text/plain", ".js")
    site = sites.InProcessSite(connect_database(f"sqlite:///{tmp_path}/store.db"))
    static = REPOSITORY / "app/web/static"
    script = site.client.get(f"/static/{next(static.rglob('*.js')).relative_to(static)}")
    assert script.headers["content-type"].startswith("text/javascript")


@pytest.fixture
def engrave_with_fonts_in(monkeypatch):
    """Simulate Verovio on Windows, which decodes a UTF-8 path with the local code page."""
    set_resource_path = verovio.toolkit.setResourcePath
    monkeypatch.setattr(
        verovio.toolkit,
        "setResourcePath",
        lambda toolkit, path: set_resource_path(toolkit, path.encode().decode("cp1252")),
    )

    def engrave_menuet(directory):
        monkeypatch.setattr(systems, "VEROVIO_RESOURCES", directory)
        monkeypatch.setattr(systems, "_thread_state", threading.local())
        page = render_document(parse_document(build_tune_xml(MENUET)), ["svg"])[".svg"]
        return re.findall(rb' (?:d|transform)="([^"]*)"', page)

    return engrave_menuet


def test_a_score_is_engraved_under_a_user_name_with_accents(engrave_with_fonts_in, tmp_path):
    installed = systems.VEROVIO_RESOURCES
    (tmp_path / "Dvořák").symlink_to(installed)
    assert engrave_with_fonts_in(tmp_path / "Dvořák") == engrave_with_fonts_in(installed) != []


def test_missing_fonts_are_reported_as_a_font_error(engrave_with_fonts_in, tmp_path):
    with pytest.raises(UserError, match="cannot read its fonts"):
        engrave_with_fonts_in(tmp_path)
