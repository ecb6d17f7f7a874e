"""Versions of the algorithms whose results are stored. Incrementing one recomputes them.

They are defined apart from the algorithms so that a query can check them without importing NumPy.
"""

HARMONY = 3  # increment when the harmonic analysis of any piece changes
LABELS = 2  # increment when the parsing of annotation files changes
SLICES = 1  # increment when slice features or note roles change
SEPARATION = 5  # increment when implied-voice separation changes
METRICS = 1  # increment when the computation of a voice metric changes

# Versions only increase, so a sum changes whenever one of its terms does.
COMBINED_ANALYSIS = HARMONY + LABELS + SLICES + SEPARATION
# Some metrics count the cadences of the analysis, so they depend on its version too.
COMBINED_METRICS = COMBINED_ANALYSIS + METRICS
