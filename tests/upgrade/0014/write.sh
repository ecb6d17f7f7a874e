#!/bin/sh
# The commands with which release 0.2.0 wrote the stores beside this file. Run it in an empty
# directory. The stores were then dumped with Python's `iterdump` and `pg_dump --inserts --no-owner`,
# with `jobs.worker` set to 'host:1'.
set -eu
hidden-voices examples
mkdir suite
cp examples/solos/BWV1007_04_Sarabande.krn suite/Sarabande.krn
cp examples/solos/BWV1007_05_Menuets.krn suite/Menuets.krn
cat > Sarabande.rntxt <<'LABELS'
Analyst: teacher
Time Signature: 3/4
m1 G: I b2 IV
m2 V7 b2 I
m3 vi
m4 V
LABELS

# Voices 1 and 2, and the user's work on the Sarabande.
hidden-voices import suite --corpus suite
hidden-voices generate suite/Sarabande --out duets
hidden-voices generate suite/Menuets --style duet --figures
hidden-voices analysis attach Sarabande.rntxt --piece suite/Sarabande --analyst teacher
hidden-voices reveal suite/Sarabande --move 1:1:D3=bass
hidden-voices reveal suite/Menuets --move 1:1=alto
hidden-voices pieces edit suite/Sarabande --title "Slow dance" --licence CC0

# Voice 5 is a rewrite, 6 was edited in a notation program, and 7 follows the attached labels.
hidden-voices regenerate 1 --bars 3-4 --pin 4:1=D2 --seed 1
python3 - <<'EDIT'
from pathlib import Path
head, tag, part = Path("duets/Sarabande.musicxml").read_text().rpartition("<part id=")
Path("edited.musicxml").write_text(head + tag + part.replace("<step>G<", "<step>B<", 1))
EDIT
hidden-voices revise edited.musicxml --voice 1
hidden-voices generate suite/Sarabande --analysis teacher
hidden-voices voices rename 5 "For the recital"
hidden-voices voices star 6
hidden-voices voices star 2

# A corrected file supersedes the Sarabande and its voices. Voice 8 belongs to the new copy.
sed -i 's/^!!!OTL: .*/!!!OTL: Sarabande, corrected/' suite/Sarabande.krn
hidden-voices import suite --corpus suite
hidden-voices generate suite/Sarabande

# Parameter versions: changed rule weights, a fitted phrase model and a fitted network.
hidden-voices params derive counterpoint --name smooth --set leap=1.5 --set doubling=12
hidden-voices fit phrases --corpus suite --name fitted --from smooth --max-states 2 --restarts 1
hidden-voices import duets --corpus duets
hidden-voices import examples/chorales --corpus hymns
hidden-voices fit line --corpus duets --corpus hymns --name fitted --epochs 1 --networks 1
hidden-voices params export fitted --out fitted.json
hidden-voices generate suite/Menuets --params fitted --params paper

# Jobs that are still queued.
hidden-voices generate suite/Menuets --pin 1:1=G2 --figures --no-wait
hidden-voices import suite/Menuets.krn --corpus queued --no-wait
