"""Exporting a file that holds several movements, and surviving a crash of the engraver."""

import os
import signal

from lxml import etree
from sqlalchemy import make_url

from analysis.errors import UserError
from analysis.io.load import parse_document
from analysis.io.musicxml.reader import read_score
from analysis.score.movements import list_movement_rows
from store.database import Database
from tests.analysis.rendering.test_movements import SUITE, build_work
from tests.support.commands import InProcessShell
from worker.runtime.processes import map_in_processes


def test_a_work_is_exported_whole_or_by_movement(tmp_path):
    (tmp_path / "suite.musicxml").write_bytes(etree.tostring(build_work(SUITE)))
    shell = InProcessShell(tmp_path, f"sqlite:///{tmp_path}/.store/store.db")
    command = "generate", "suite.musicxml", "--out", "duets", "--numerals", "--tempo", 70
    shell.run(*command)
    shell.run(*command, "--movement", 2)
    whole, menuet = (
        parse_document((tmp_path / f"duets/{stem}.musicxml").read_bytes())
        for stem in ("suite", "suite.movement2")
    )
    bars = read_score(whole).bars
    assert bars.tempo[[rows.start for rows in list_movement_rows(bars)]].tolist() == [70] * 3
    score = read_score(menuet)
    assert (score.work, score.title, len(score.bars), len(score.parts)) == ("Suite", "Menuet", 4, 2)
    assert menuet.findtext("part[2]/measure/harmony/function")
    assert "suite: there is no movement 0" in shell.run(*command, "--movement", 0, status=1).stderr


def kill_own_process(database, item):
    os.kill(os.getpid(), signal.SIGKILL)


def test_a_crash_in_a_single_slow_item_is_its_error(tmp_path):
    database = Database(make_url(f"sqlite:///{tmp_path}/store.db"))
    (result,) = map_in_processes(database, kill_own_process, ["piece"], slow=True)
    assert isinstance(result, UserError)
    assert "rendering stopped" in str(result)
