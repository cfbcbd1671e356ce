"""The search constants that can be set from outside. The engine needs them before `uciok`, without the search."""

from typing import NamedTuple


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


class Tunable(NamedTuple):
    """The values that a model, a UCI option or `tune` may give to a constant."""

    lowest: float
    highest: float
    step: float  # A change that is worth some ten Elo. `tune` tries such changes, and leaves a constant with 0 alone.


TUNABLES = {
    "cpuct": Tunable(0.0, 100.0, step=0.4),
    "cpuct_base": Tunable(1.0, 1e9, step=0.0),
    "fpu_reduction": Tunable(-100.0, 100.0, step=0.15),
    "policy_temperature": Tunable(0.1, 10.0, step=0.25),
    "check_prior_floor": Tunable(0.0, 1.0, step=0.08),
}
