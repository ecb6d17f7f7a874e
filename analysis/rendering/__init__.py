"""Score engraving and audio rendering."""

# Embedded as plain bytes in every output file, to distinguish it from a user's files.
CREATOR_NAME = "Hidden Voices"
