"""The games of `demo`, which is `learn` on them."""

from pathlib import Path


def bundled_games() -> Path:
    """A compressed PGN file of 3,000 engine-made crazyhouse games."""
    return Path(__file__).with_name("crazyhouse-engine-games.pgn.zst")
