"""Record the current digests: `python -m tests.algorithm_versions`.

A result that changed under the same algorithm version is rejected. `--unreleased` accepts it, for a
version that has not been released yet.
"""

import json
import sys

from tests.algorithm_versions.outputs import (
    DIGESTS_PATH,
    compute_digests,
    find_unversioned_changes,
    read_recorded_digests,
)

current_digests = compute_digests()
if "--unreleased" not in sys.argv and (
    names := find_unversioned_changes(read_recorded_digests(), current_digests)
):
    sys.exit(f"increment the algorithm version, or the built-in's number, of: {', '.join(names)}")
rows = (f"  {json.dumps(name)}: {json.dumps(entry)}" for name, entry in current_digests.items())
DIGESTS_PATH.write_text("{\n" + ",\n".join(rows) + "\n}\n")
