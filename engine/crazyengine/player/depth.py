"""UCI's depth. A tree search has none of its own, so a depth stands for a number of simulations.

Each depth doubles the simulations, until a search takes about a tenth of a second. From there on, two depths double
them. So the depth of about 24 that GUIs ask for by default takes seconds, as it does in an alpha-beta engine.
"""

import bisect
import math

from crazyengine.interfaces import Evaluator

_MAX_DEPTH = 100


def simulations_of_depth(depth: int, network: Evaluator) -> int:
    depth = min(max(depth, 1), _MAX_DEPTH)
    last_doubling = network.layout.kind.last_doubling_depth
    doublings = min(depth, (depth + last_doubling) / 2) - 1
    return math.ceil(2**doublings)


def depth_of_simulations(simulations: int, network: Evaluator) -> int:
    """Return the highest depth that so many simulations have reached."""
    depths = range(1, _MAX_DEPTH + 1)
    return bisect.bisect_right(depths, simulations, key=lambda depth: simulations_of_depth(depth, network))
