"""Per-segment inputs to the rules: the solo, its analysis and the network's prediction.

Columns indexed by pitch class have a thirteenth entry, for a rest.
"""
