"""The sizes beyond which PGN is not read. docs/data.md states them for users."""

# A game over one of these limits is skipped.
MAX_GAME_BYTES = 1 << 20
MAX_TAG_LINE_BYTES = 8 << 10
MAX_PLIES = 4096
MAX_NESTING = 64

# An input over one of these limits stops the command.
MAX_JSON_OBJECT_BYTES = 4 << 20
MAX_BAD_GAMES_PER_CHUNK = 100_000
MAX_BYTES_WITHOUT_A_GAME = 128 << 20  # A bad game does not count as a game here.
MAX_PACKING_RATIO = 100
"""An archive or JSON file may exceed MAX_BYTES_WITHOUT_A_GAME, unless it is compressed by more than this ratio."""
