"""The numbers that shape a search."""

from typing import NamedTuple


class SearchSettings(NamedTuple):
    cpuct: float = 1.5  # PUCT's constant; it grows with the logarithm of visits over `cpuct_base`
    cpuct_base: float = 19_652.0
    fpu_reduction: float = 0.3  # an untried move is worth its position less this times sqrt(prior of the tried)
    policy_temperature: float = 1.3
    check_prior_floor: float = 0.1  # a checking move's prior is at least this share of the best move's
    dirichlet_epsilon: float = 0.25  # of a noisy root's priors
    gumbel_visit_offset: float = 50.0
    gumbel_value_scale: float = 0.1
