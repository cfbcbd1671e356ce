"""How an engine's scores compare with those by which Lichess judges people's games, and how long it should search."""

import functools
from collections.abc import Mapping
from typing import NamedTuple

import chess

from crazyengine.evaluation.loading import open_network
from crazyengine.model_paths import bundled_network
from crazyengine.player.engine import Engine
from crazyengine.rules.variants import variant_of

_OUTSIDE_ENGINE_NODES = 50_000
_MAX_POSITIONS_AT_USUAL_NODES = 60


class Calibration(NamedTuple):
    scale: float = 1.0  # The factor for the engine's centipawns.
    margin: float = 0.0  # A move may lose so much more of the winning chances, for the errors of the scores.


# Quick self-play throws many won games away, so this network rates an advantage at about 60% of what Stockfish does.
# docs/benchmarks.md names the games to which the numbers are fitted.
_OF_BUNDLED_NETWORK = {"chess": Calibration(scale=1.7, margin=0.05)}


def calibration_of(engine: object, board: chess.Board) -> Calibration:
    """Return the calibration of the network that would search the board. Any other scores are taken as they are."""
    variant = variant_of(board).name
    if not isinstance(engine, Engine) or variant not in _OF_BUNDLED_NETWORK:
        return Calibration()
    model = engine.networks.model
    is_bundled = model is None or model.metadata == _metadata_of_bundled(variant)
    return _OF_BUNDLED_NETWORK[variant] if is_bundled else Calibration()


@functools.cache
def _metadata_of_bundled(name: str) -> Mapping[str, str]:
    return open_network(bundled_network(name)).metadata


def usual_nodes(engine: object, board: chess.Board, positions: int) -> int:
    """Return the nodes for each position of a game. A long game gets fewer, so that it takes no longer."""
    nodes = _OUTSIDE_ENGINE_NODES
    if isinstance(engine, Engine):
        nodes = engine.networks.for_variant(variant_of(board).name).layout.kind.analysis_nodes
    return max(min(nodes, nodes * _MAX_POSITIONS_AT_USUAL_NODES // positions), 1)
