"""The table of the search's constants. The engine needs it before `uciok`, so this module imports little."""

from typing import Annotated, NamedTuple, get_type_hints


class Tunable(NamedTuple):
    """Marks a constant that a model, `tune` and self-play may set, within this range."""

    lowest: float
    highest: float
    step: float  # A change that is worth some ten Elo. `tune` tries such changes, and leaves a constant with 0 alone.
    uci_name: str | None = None  # The option that overrules a model's value, under lc0's name if that has one.


class SearchSettings(NamedTuple):
    """The constants with their defaults. A kind of network may have others, as its `search_settings`."""

    # PUCT weighs a move's prior by cpuct + log(1 + visits / cpuct_base), as AlphaZero does.
    cpuct: Annotated[float, Tunable(0.0, 100.0, step=0.4, uci_name="CPuct")] = 1.5
    cpuct_base: Annotated[float, Tunable(1.0, 1e9, step=0.0, uci_name="CPuctBase")] = 19_652.0

    # First-play urgency, as in lc0: an unvisited move is assumed to have its parent's Q, less fpu_reduction times the
    # square root of the prior that the visited moves have together.
    fpu_reduction: Annotated[float, Tunable(-100.0, 100.0, step=0.15, uci_name="FpuValue")] = 0.3

    # The policy's logits are divided by this before the softmax. Above 1, it flattens the priors.
    policy_temperature: Annotated[float, Tunable(0.1, 10.0, step=0.25, uci_name="PolicyTemperature")] = 1.3

    # A check gets at least this share of the best move's prior, because small networks overlook sacrifices.
    check_prior_floor: Annotated[float, Tunable(0.0, 1.0, step=0.08)] = 0.1

    # This share of the root's priors is replaced by Dirichlet noise, in the searches that ask for noise.
    dirichlet_epsilon: float = 0.25

    # These are c_visit and c_scale of the Gumbel paper. They say how much Q counts against the log prior.
    gumbel_visit_offset: float = 50.0
    gumbel_value_scale: float = 0.1

    # Gumbel search divides the moves' Q by their range, but by no less than this. A larger floor keeps it from making
    # much of small differences. At 2, which is the widest range, Q always counts the same.
    gumbel_min_q_range: float = 1e-6

    # Above 0, PUCT plays the well-visited move with the highest Q - lcb_margin / sqrt(visits), not the most visited.
    lcb_margin: Annotated[float, Tunable(0.0, 10.0, step=0.3, uci_name="LcbMargin")] = 0.0

    # These weigh the move history and the value bias, and switch transpositions on. Batched simulations ignore them.
    history_weight: Annotated[float, Tunable(0.0, 100.0, step=3.0, uci_name="HistoryWeight")] = 0.0
    bias_weight: Annotated[float, Tunable(0.0, 10.0, step=0.25, uci_name="BiasWeight")] = 0.0
    transpositions: float = 0.0

    # How far cpuct and fpu_reduction follow the search's volatility. Batched simulations do not measure that.
    volatility_weight: Annotated[float, Tunable(0.0, 1.0, step=0.05, uci_name="VolatilityWeight")] = 0.0

    @property
    def shares_results(self) -> bool:
        """Whether one part of a tree learns from another, which takes tables."""
        return bool(self.history_weight or self.bias_weight or self.transpositions)


TUNABLES: dict[str, Tunable] = {
    name: hint.__metadata__[0]
    for name, hint in get_type_hints(SearchSettings, include_extras=True).items()
    if hint is not float
}
