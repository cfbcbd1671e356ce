"""The constants of the search."""

import json
from collections.abc import Mapping
from typing import NamedTuple

from crazyengine.encoding.layouts import Layout
from crazyengine.errors import InputError
from crazyengine.inference import Evaluator
from crazyengine.tunables import TUNABLES

SEARCH_METADATA = "search"  # Under this key a model may carry constants of its own, as a JSON object.


class SearchSettings(NamedTuple):
    # PUCT weighs a move's prior by cpuct + log(1 + visits / cpuct_base), as AlphaZero does.
    cpuct: float = 1.5
    cpuct_base: float = 19_652.0

    # First-play urgency, as in lc0: an unvisited move is assumed to have its parent's Q, less fpu_reduction times the
    # square root of the prior that the visited moves have together.
    fpu_reduction: float = 0.3

    # The policy's logits are divided by this before the softmax. Above 1, it flattens the priors.
    policy_temperature: float = 1.3

    # A check gets at least this share of the best move's prior, because small networks overlook sacrifices.
    check_prior_floor: float = 0.1

    # This share of the root's priors is replaced by Dirichlet noise, in the searches that ask for noise.
    dirichlet_epsilon: float = 0.25

    # These are c_visit and c_scale of the Gumbel paper. They say how much Q counts against the log prior.
    gumbel_visit_offset: float = 50.0
    gumbel_value_scale: float = 0.1

    # Gumbel search divides the moves' Q by their range, but by no less than this. A larger floor keeps it from making
    # much of small differences. At 2, which is the widest range, Q always counts the same.
    gumbel_min_q_range: float = 1e-6

    # Above 0, PUCT plays the well-visited move with the highest Q - lcb_margin / sqrt(visits), not the most visited.
    lcb_margin: float = 0.0

    # Only a sparse network uses these three, and 0 switches each off. The first two weigh the tables of history.py.
    history_weight: float = 0.0
    bias_weight: float = 0.0
    transpositions: float = 0.0

    @property
    def shares_results(self) -> bool:
        """Whether one part of a tree learns from another, which takes tables."""
        return bool(self.history_weight or self.bias_weight or self.transpositions)


# A sparse network's policy knows less, and its searches are far larger. So they look wider, and learn as they go.
_SPARSE_SETTINGS = SearchSettings(
    cpuct=1.75,
    fpu_reduction=0.33,
    policy_temperature=1.85,
    check_prior_floor=0.03,
    lcb_margin=0.8,
    history_weight=8.0,
    bias_weight=0.75,
    transpositions=1.0,
)


def default_settings(layout: Layout) -> SearchSettings:
    return _SPARSE_SETTINGS if layout.is_sparse else SearchSettings()


def with_constants(settings: SearchSettings, constants: Mapping[str, object]) -> SearchSettings:
    """Raises InputError unless each of the constants is a tunable one, and within its range."""
    for name, value in constants.items():
        if name not in TUNABLES:
            raise InputError(f"This release has no search constant {name!r}.")
        lowest, highest, _ = TUNABLES[name]
        if not isinstance(value, int | float) or not lowest <= value <= highest:
            raise InputError(f"{name} is a number from {lowest:g} to {highest:g}, not {value!r}.")
        settings = settings._replace(**{name: float(value)})
    return settings


def settings_of_model(evaluator: Evaluator) -> SearchSettings:
    """The defaults, overruled by the constants that the model carries. Raises InputError if those are unfit."""
    text = getattr(evaluator, "metadata", {}).get(SEARCH_METADATA, "{}")
    try:
        return with_constants(default_settings(evaluator.layout), dict(json.loads(text)))
    except (ValueError, TypeError) as error:
        raise InputError(f"The model's search constants cannot be used: {error}") from error
