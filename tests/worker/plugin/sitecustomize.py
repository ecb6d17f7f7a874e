"""Registers the test job kinds in every process whose PYTHONPATH includes this directory."""

import os
import threading

from worker import settings, tasks

tasks.HANDLERS |= dict.fromkeys(("scripted", "quick_scripted"), "scripted_job:run_job")
settings.QUICK_JOB_KINDS |= {"quick_scripted"}

if os.environ.get("SPAWN"):
    # A multithreaded process uses the spawn start method, as all do outside Linux.
    threading.Thread(target=threading.Event().wait, daemon=True).start()
