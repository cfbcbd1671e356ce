"""The constants of the search."""

from typing import NamedTuple

from crazyengine.encoding.layouts import Layout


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


def default_settings(layout: Layout) -> SearchSettings:
    """A sparse network's policy knows less, and its searches are far larger, so they look wider."""
    return SearchSettings(cpuct=1.6, policy_temperature=1.6) if layout.is_sparse else SearchSettings()
