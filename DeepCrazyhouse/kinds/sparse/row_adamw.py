"""AdamW for a network with large tables, of which any one batch names only some rows.

A step moves only those rows. They have no momentum, which would go stale in between.

The rows that stand for one piece on one square form a *family*. It takes a step of its own from their summed gradients,
which is added to them all. So a rare row learns from its common relatives, at no cost in play.

The families' steps and the tables' weight decay concern every row, so they are *settled* only once in a few steps.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from crazyengine.jit import Array, inline, kernel
from crazyengine.jit.alignment import aligned_zeros, cache_aligned
from crazyengine.jit.crew import Crew, Stripe
from crazyengine.sparse import groups
from crazyengine.sparse.forward import MOVE_TABLE, POSITION_TABLE
from crazyengine.sparse.layout import FeatureLayout
from DeepCrazyhouse.backends.base import BackendSettings
from DeepCrazyhouse.backends.optimizers import BETA2, EPSILON, Optimizer, UpdateNorms

_FAMILY_PREFIX = "families/"  # Of their state in a checkpoint.
_TABLE_MOMENTA = (f"momentum/{POSITION_TABLE}", f"momentum/{MOVE_TABLE}")
NO_FAMILY = -1

_RATE_FACTORS = {MOVE_TABLE: 3}
_STEPS_BETWEEN_SETTLING = 8
_ALONE = Stripe(first=0, step=1)
# In these groups, so many rows in a row make a family: those that differ only in being attacked or defended.
_FAMILY_SIZES = {groups.PIECES: 4, groups.HORDE_PIECES: 4}

# The moments of a weight without a gradient decay for ever. They are cut off before they become subnormal numbers,
# with which many processors are a hundred times slower.
_MIN_MOMENT = np.float32(1e-30)


class _Rows(NamedTuple):
    """Some weights with all that belongs to them. Each array has the same two axes."""

    weights: Array
    gradient: Array
    first_moment: Array
    second_moment: Array


class _Rates(NamedTuple):
    step: float  # The learning rate, with the correction of the first moment's bias.
    decay: float  # The share of each weight that is lost.
    beta1: float
    second_correction: float


@inline
def _step_row(rows: _Rows, row: int, rates: _Rates, squares: Array) -> None:
    """Move one row. The squares of its gradient, update and weights are added to the three rows of `squares`."""
    of_gradient = squares[0]
    of_update = squares[1]
    of_weights = squares[2]
    weights = rows.weights[row]
    gradient = rows.gradient[row]
    first = rows.first_moment[row]
    second = rows.second_moment[row]
    # All of this is float32, so that the loops are vectorized as widely as they can be.
    step = np.float32(rates.step)
    decay = np.float32(rates.decay)
    first_rate = np.float32(1 - rates.beta1)
    second_scale = np.float32(1 / rates.second_correction)
    if rates.beta1:
        for i in range(len(weights)):
            mean = first[i] + first_rate * (gradient[i] - first[i])
            first[i] = np.float32(0) if abs(mean) < _MIN_MOMENT else mean
    else:
        first = gradient
    for i in range(len(weights)):
        square = gradient[i] * gradient[i]
        mean_square = second[i] + np.float32(1 - BETA2) * (square - second[i])
        second[i] = np.float32(0) if mean_square < _MIN_MOMENT else mean_square
        update = step * first[i] / (math.sqrt(mean_square * second_scale) + np.float32(EPSILON)) + decay * weights[i]
        weights[i] -= update
        of_gradient[i] += square
        of_update[i] += update * update
        of_weights[i] += weights[i] * weights[i]


@kernel
def _step_rows(rows: _Rows, is_named: Array, rates: _Rates, squares: Array, stripe: Stripe) -> None:
    for row in range(stripe.first, len(rows.weights), stripe.step):
        if is_named[row]:
            _step_row(rows, row, rates, squares[stripe.first])


@kernel
def _sum_families(gradient: Array, is_named: Array, family_of_row: Array, sums: Array, has_named: Array) -> None:
    for family in range(len(sums)):
        has_named[family] = False
    for row in range(len(gradient)):
        family = family_of_row[row]
        if family != NO_FAMILY and is_named[row]:
            of_row = gradient[row]
            total = sums[family]
            for i in range(len(total)):
                total[i] = total[i] + of_row[i] if has_named[family] else of_row[i]
            has_named[family] = True


@kernel
def _settle_rows(table: Array, decay: float, family_of_row: Array, family_steps: Array, stripe: Stripe) -> None:
    kept = np.float32(1 - decay)
    for row in range(stripe.first, len(table), stripe.step):
        weights = table[row]
        for i in range(len(weights)):
            weights[i] = np.float32(0) if abs(weights[i]) < _MIN_MOMENT else kept * weights[i]
        if row < len(family_of_row) and family_of_row[row] != NO_FAMILY:
            steps = family_steps[family_of_row[row]]
            for i in range(len(weights)):
                weights[i] += steps[i]


def _families_of_rows(layout: FeatureLayout) -> Array:
    families = np.full(layout.position_rows, NO_FAMILY)
    for group in layout.position_groups:
        if group in _FAMILY_SIZES:
            rows = np.arange(math.prod(group.shape))
            families[layout.first_rows[group.number] + rows] = families.max() + 1 + rows // _FAMILY_SIZES[group]
    return families


def migrated_state(stored: Mapping[str, Array], fresh: Mapping[str, Array]) -> dict[str, Array]:
    """Return a stored state in today's form. The first release had momentum in its tables, and no families."""
    of_families = {name: array for name, array in fresh.items() if _FAMILY_PREFIX in name}
    kept = {name: array for name, array in stored.items() if name in fresh or not name.endswith(_TABLE_MOMENTA)}
    return of_families | kept


class RowAdamW(Optimizer):
    """`named_rows` says which rows of each table have a gradient. That of the others must be zero."""

    def __init__(
        self,
        settings: BackendSettings,
        weights: Mapping[str, Array],
        layout: FeatureLayout,
        named_rows: Mapping[str, Array],
        crew: Crew,
    ) -> None:
        super().__init__(settings, weights, cache_aligned)
        self._crew = crew
        self._named_rows = named_rows
        self._all_rows = np.ones(max(map(len, weights.values())), bool)
        vectors = (self.weight_vector, self.gradient_vector, self._first_moment, self._second_moment)
        views = [self._views(vector) for vector in vectors]
        self._rows = {name: _Rows(*(np.atleast_2d(each[name]) for each in views)) for name in self.shapes}

        self._family_of_row = _families_of_rows(layout)
        shape = (self._family_of_row.max() + 1, self.shapes[POSITION_TABLE][1])
        # The "weights" of a family are its steps that have yet to be settled.
        self._families = _Rows(*(aligned_zeros(shape, np.float32) for _ in _Rows._fields))
        self._named_families = np.zeros(shape[0], bool)
        self._unsettled = np.zeros(2)  # The number of steps, and their decay.
        self._squares = aligned_zeros((crew.size, 3, max(shape[-1] for shape in self.shapes.values())), np.float32)

    def state(self) -> dict[str, Array]:
        families = {"steps": self._families.weights, "variance": self._families.second_moment}
        families["unsettled"] = self._unsettled
        state = {name: array for name, array in super().state().items() if name not in _TABLE_MOMENTA}
        return state | {_FAMILY_PREFIX + name: array for name, array in families.items()}

    def step(self, learning_rate: float, momentum: float) -> UpdateNorms:
        """Update the weights from `gradients`. The ratio of the update is that among the rows that it has moved."""
        for name in self._frozen:
            self.gradients[name][...] = 0
        unclipped_norm = self._clip_gradient() if self._max_grad_norm else None
        self._beta_products *= np.array([momentum, BETA2], np.float32)
        first_correction, second_correction = (1 - self._beta_products).tolist()
        decay = learning_rate * self._weight_decay

        self._squares.fill(0)
        for name in sorted(self._rows.keys() - self._frozen.keys() - self._named_rows.keys()):
            own_decay = decay if len(self.shapes[name]) > 1 else 0.0
            rates = _Rates(learning_rate / first_correction, own_decay, momentum, second_correction)
            _step_rows(self._rows[name], self._all_rows, rates, self._squares, _ALONE)
        tables = [table for table in self._named_rows if table not in self._frozen]
        for table in tables:
            rates = _Rates(learning_rate * _RATE_FACTORS.get(table, 1), 0.0, 0.0, second_correction)
            self._crew.run(_step_rows, self._rows[table], self._named_rows[table], rates, self._squares)
            if table == POSITION_TABLE:
                self._step_families(rates)

        self._unsettled += (1, decay)
        if self._unsettled[0] >= _STEPS_BETWEEN_SETTLING:
            self._settle(tables)
        of_gradient, of_update, of_weights = np.sqrt(self._squares.sum(axis=(0, 2)))
        return UpdateNorms(gradient_norm=unclipped_norm or of_gradient, update_ratio=of_update / of_weights)

    def _step_families(self, rates: _Rates) -> None:
        gradient = self.gradients[POSITION_TABLE]
        is_named = self._named_rows[POSITION_TABLE]
        _sum_families(gradient, is_named, self._family_of_row, self._families.gradient, self._named_families)
        _step_rows(self._families, self._named_families, rates, np.zeros_like(self._squares), _ALONE)

    def _settle(self, tables: list[str]) -> None:
        for table in tables:
            family_of_row = self._family_of_row if table == POSITION_TABLE else self._family_of_row[:0]
            self._crew.run(_settle_rows, self.weights[table], self._unsettled[1], family_of_row, self._families.weights)
        self._families.weights.fill(0)
        self._unsettled.fill(0)
