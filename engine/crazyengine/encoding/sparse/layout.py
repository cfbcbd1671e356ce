"""The layouts of sparse networks.

A position is encoded as one row of uint16. Its first MAX_POSITION_FEATURES entries are rows of the position table.
Then come FEATURES_PER_MOVE rows of the move table for each legal move, in the order of the move generator. NO_FEATURE
pads both parts. A network returns one logit for each move of that list.
"""

import functools
import math
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, NoReturn

import numpy as np

from crazyengine.encoding.layout import Layout
from crazyengine.encoding.policy import PolicyOrder, policy_order
from crazyengine.encoding.sparse import groups
from crazyengine.encoding.sparse.groups import GROUP_COUNT, FeatureGroup
from crazyengine.encoding.sparse.move_features import FEATURES_PER_MOVE, find_move_features
from crazyengine.encoding.sparse.position_features import find_position_features
from crazyengine.encoding.sparse.survey import LEFT_OUT, MAX_POSITION_FEATURES, SURVEY, take_survey
from crazyengine.errors import InputError
from crazyengine.jit import Array, kernel
from crazyengine.rules.movegen import legal_moves
from crazyengine.rules.moves import MAX_MOVES
from crazyengine.rules.position import POSITION
from crazyengine.rules.variants import ALL_VARIANTS, playable_variants

SPARSE_FAMILY = "sparse"


class FeatureScratch(NamedTuple):
    """Space for finding the features of one position. Only one thread may use it."""

    board: Array  # An array of one position.
    survey: Array  # An array of one survey.
    moves: Array
    move_features: Array


def row_length(moves: int) -> int:
    """The length of an encoded row that has room for so many moves."""
    return MAX_POSITION_FEATURES + FEATURES_PER_MOVE * moves


def moves_in_row(length: int) -> int:
    return (length - MAX_POSITION_FEATURES) // FEATURES_PER_MOVE


@kernel
def _most_legal_moves(positions: Array, moves: Array) -> int:
    most = 1
    for row in range(len(positions)):
        most = max(most, legal_moves(positions[row], moves))
    return most


@kernel
def _encode_all(positions: Array, scratch: FeatureScratch, encoded: Array) -> None:
    board = scratch.board[0]
    survey = scratch.survey[0]
    for row in range(len(positions)):
        take_survey(positions[row], board, survey)
        find_position_features(board, survey)
        for i in range(survey.feature_count):
            encoded[row, i] = survey.features[i]
        move_count = legal_moves(positions[row], scratch.moves)
        find_move_features(board, survey, scratch.moves, move_count, encoded[row][MAX_POSITION_FEATURES:])


def _table_rows(table: tuple[FeatureGroup, ...]) -> int:
    """The groups lie one after another, behind the row NO_FEATURE."""
    return 1 + sum(math.prod(group.shape) for group in table)


@dataclass(frozen=True)
class SparseLayout(Layout):
    """The groups of features that make up a sparse network's two tables. It has no blocks of planes."""

    position_groups: tuple[FeatureGroup, ...] = ()
    move_groups: tuple[FeatureGroup, ...] = ()

    is_sparse: ClassVar[bool] = True

    @property
    def position_rows(self) -> int:
        return _table_rows(self.position_groups)

    @property
    def move_rows(self) -> int:
        return _table_rows(self.move_groups)

    @functools.cached_property
    def first_rows(self) -> Array:
        """The first row of each group in its table, by the group's number, or LEFT_OUT."""
        first_rows = np.full(GROUP_COUNT, LEFT_OUT)
        for table in (self.position_groups, self.move_groups):
            for place, group in enumerate(table):
                first_rows[group.number] = _table_rows(table[:place])
        return first_rows

    def scratch(self) -> FeatureScratch:
        survey = np.zeros(1, SURVEY)
        survey["first_rows"] = self.first_rows
        return FeatureScratch(
            board=np.zeros(1, POSITION),
            survey=survey,
            moves=np.zeros(MAX_MOVES, np.int16),
            move_features=np.zeros(FEATURES_PER_MOVE * MAX_MOVES, np.uint16),
        )

    def encode(self, positions: Array, normalize: bool = True) -> Array:
        """One row of features for each position. The position with the most legal moves decides their length."""
        if not normalize:
            self._refuse_planes()
        positions = np.ascontiguousarray(positions)
        return self.encode_with_room(positions, _most_legal_moves(positions, np.empty(MAX_MOVES, np.int16)))

    def encode_with_room(self, positions: Array, moves: int) -> Array:
        """Like `encode`, for a caller that knows that no position has more than so many legal `moves`."""
        # The kernels would add the features of another variant to groups that this layout does not have.
        if not np.isin(positions["variant"], [variant.code for variant in playable_variants(self.variant)]).all():
            raise InputError(f"The layout {self.name} is for {self.variant}, but a position is not.")
        encoded = np.zeros((len(positions), row_length(moves)), np.uint16)
        _encode_all(positions, self.scratch(), encoded)
        return encoded

    def policy(self, flat: bool = False) -> PolicyOrder:
        """The network has no fixed order of moves. This one only lets a loader find a target among the legal moves."""
        return policy_order(drops=True, king_promotions=True, flat=True)

    def policy_of_size(self, size: int) -> PolicyOrder:
        return self.policy()

    def encoder(self, normalize: bool = True) -> NoReturn:
        self._refuse_planes()

    def check_shape(self, planes: Array) -> NoReturn:
        self._refuse_planes()

    def _refuse_planes(self) -> NoReturn:
        raise InputError(f"The layout {self.name} has no planes to store or decode. Its features are made from games.")


_BOARD = (groups.PIECES, groups.STATE, groups.THREATS, groups.MOBILITY)
_MATERIAL = (groups.MATERIAL, groups.PASSED_PAWNS)
_KINGS = (groups.NEAR_KING, groups.KING_RING, groups.KING_SAFETY, groups.CASTLING, groups.CHECKS, groups.BLOCKERS)
_CHESS = (*_BOARD, *_MATERIAL, *_KINGS)
_POSITION_GROUPS = {
    "chess": _CHESS,
    "crazyhouse": (*_BOARD, *_KINGS, groups.POCKETS, groups.DROP_CHECKS, groups.PROMOTED),
    "kingofthehill": (*_CHESS, groups.HILL),
    "3check": (*_CHESS, groups.CHECKS_GIVEN),
    "antichess": (*_BOARD, *_MATERIAL, groups.FORCED_CAPTURES, groups.ARMY),
    "atomic": (*_CHESS, groups.EXPLOSIONS),
    "horde": (*_CHESS, groups.HORDE_PIECES, groups.ARMY),
    "racingkings": (*_CHESS, groups.RACE, groups.RACE_STEPS),
}

_MOVES = (groups.MOVE_TARGET, groups.MOVE_ORIGIN, groups.MOVE_TACTICS, groups.MOVE_SAFETY, groups.MOVE_THREATS)
_KING_MOVES = (*_MOVES, groups.MOVE_THEIR_KING, groups.MOVE_OUR_KING)
_MOVE_GROUPS = dict.fromkeys(_POSITION_GROUPS, (*_KING_MOVES, groups.MOVE_RINGS)) | {
    "crazyhouse": (*_KING_MOVES, groups.MOVE_RINGS, groups.MOVE_POCKET),
    "antichess": (*_MOVES, groups.MOVE_FORCES),
    "atomic": (*_KING_MOVES, groups.MOVE_EXPLOSION),
}


def _layout_for(variant: str) -> SparseLayout:
    """The layout for all variants has the groups of each, and one that tells them apart."""
    names = [served.name for served in playable_variants(variant)]
    position_groups = {group for name in names for group in _POSITION_GROUPS[name]}
    if variant == ALL_VARIANTS:
        position_groups.add(groups.VARIANT)
    return SparseLayout(
        name=f"{'lichess' if variant == ALL_VARIANTS else variant}-{SPARSE_FAMILY}",
        variant=variant,
        blocks=(),
        position_groups=tuple(sorted(position_groups)),
        move_groups=tuple(sorted({group for name in names for group in _MOVE_GROUPS[name]})),
    )


SPARSE_LAYOUTS = {layout.name: layout for layout in map(_layout_for, [*_POSITION_GROUPS, ALL_VARIANTS])}
