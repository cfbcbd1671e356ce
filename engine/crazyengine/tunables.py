"""The search constants that can be set from outside. The engine needs them before `uciok`, without the search."""

from typing import NamedTuple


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
