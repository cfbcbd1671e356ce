"""The sizes beyond which PGN is not read. docs/data.md states them for users."""

MAX_GAME_BYTES = 1 << 20
MAX_JSON_OBJECT_BYTES = 4 << 20
MAX_TAG_LINE_BYTES = 8 << 10
MAX_PLIES = 4096
MAX_NESTING = 64
MAX_BYTES_WITHOUT_A_GAME = 128 << 20  # without a sound one, that is
MAX_BAD_GAMES_PER_CHUNK = 100_000
MAX_PACKING_RATIO = 100  # of what is passed over in an archive or in JSON, beyond MAX_BYTES_WITHOUT_A_GAME
