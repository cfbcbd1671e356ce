"""A layout of features says how positions become a sparse network's input.

A position is encoded as one row of uint16. Its first `position_slots` entries are rows of the position table. Then come
rows of the move table, one for each of the `move_slots` of each legal move, in the order of the move generator.
NO_FEATURE pads both parts. A network returns one logit for each move of that list.
"""

import functools
import math
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from crazyengine.encoding.policy import PolicyOrder, order_of_all_labels, policy_order
from crazyengine.errors import InputError
from crazyengine.interfaces import INPUT, POLICY, VALUE, NetworkKind, PortShapes
from crazyengine.jit import Array, inline, kernel, macro, unsigned
from crazyengine.jit.alignment import aligned_zeros
from crazyengine.rules.lookup import playable_variants
from crazyengine.rules.movegen import legal_moves
from crazyengine.rules.moves import MAX_MOVES
from crazyengine.rules.position import POSITION
from crazyengine.rules.variants import is_designed
from crazyengine.sparse.attack_maps import ATTACK_MAPS, LEFT_OUT, NO_FEATURE, compute_attack_maps
from crazyengine.sparse.groups import GROUP_COUNT, FeatureGroup
from crazyengine.sparse.move_features import MOVE_BUFFER, MoveFeatures, feature_of_move, find_move_features
from crazyengine.sparse.position_features import find_position_features

SPARSE_FAMILY = "sparse"


class FeatureScratch(NamedTuple):
    """Space for finding the features of one position. Only one thread may use it."""

    board: Array  # An array of one position.
    maps: Array  # An array of one AttackMaps.
    moves: Array
    move_features: MoveFeatures


class EncodedRows(NamedTuple):
    """Encoded positions as kernels take them."""

    rows: Array
    position_slots: int
    slot_starts: Array  # As in MoveFeatures.


@inline
def count_position_features(encoded: EncodedRows, row: int) -> int:
    features = encoded.rows[row]
    count = 0
    for i in range(encoded.position_slots):
        count += features[i] != NO_FEATURE
    return count


@macro
def move_features_of(encoded: EncodedRows, row: int) -> MoveFeatures:
    return MoveFeatures(encoded.rows[row], encoded.slot_starts, len(encoded.slot_starts))


@inline
def count_moves(features: MoveFeatures) -> int:
    """Count the moves of an encoded row. The first feature of a move is NO_FEATURE only in the padding."""
    room = (len(features.rows) - features.slot_starts[0]) // features.move_step
    count = 0
    while count < room and feature_of_move(features, count, 0) != NO_FEATURE:
        count += 1
    return count


@kernel
def _max_legal_moves(positions: Array, moves: Array) -> int:
    count = 1
    for row in range(len(positions)):
        count = max(count, legal_moves(positions[row], moves))
    return count


@kernel
def _encode_all(positions: Array, scratch: FeatureScratch, encoded: Array) -> None:
    board = scratch.board[0]
    maps = scratch.maps[0]
    for row in range(len(positions)):
        compute_attack_maps(positions[row], board, maps)
        find_position_features(board, maps)
        for i in range(maps.feature_count):
            encoded[row, i] = maps.features[i]
        move_count = legal_moves(positions[row], scratch.moves)
        find_move_features(board, maps, scratch.moves, move_count, scratch.move_features.rows)
        slots = len(scratch.move_features.slot_starts)
        of_moves = encoded[row][maps.position_slots :]
        for move in range(move_count):
            for slot in range(slots):
                of_moves[unsigned(move * slots + slot)] = feature_of_move(scratch.move_features, move, slot)


def _table_rows(table: tuple[FeatureGroup, ...]) -> int:
    """Return the rows of a table, whose groups lie one after another behind the row NO_FEATURE."""
    return 1 + sum(math.prod(group.shape) for group in table)


@dataclass(frozen=True)
class FeatureLayout:
    """The groups of features that make up a sparse network's two tables."""

    name: str
    variant: str
    kind: NetworkKind
    position_groups: tuple[FeatureGroup, ...]
    move_groups: tuple[FeatureGroup, ...]
    position_slots: int  # A position keeps at most so many features. Only a crowded FEN loses some.
    move_slots: tuple[int, ...]  # The numbers of those that are used.

    learns_from_mirroring: ClassVar[bool] = False

    @property
    def family(self) -> str:
        return SPARSE_FAMILY

    @property
    def groups(self) -> frozenset[FeatureGroup]:
        return frozenset(self.position_groups + self.move_groups)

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
        maps = aligned_zeros((1,), ATTACK_MAPS)
        maps["first_rows"] = self.first_rows
        maps["position_slots"] = self.position_slots
        return FeatureScratch(
            board=np.zeros(1, POSITION),
            maps=maps,
            moves=np.zeros(MAX_MOVES, np.int16),
            move_features=MoveFeatures(
                aligned_zeros((MOVE_BUFFER,), np.uint16), np.array(self.move_slots) * MAX_MOVES, 1
            ),
        )

    def encode(self, positions: Array) -> Array:
        """One row of features for each position. The position with the most legal moves decides their length."""
        positions = np.ascontiguousarray(positions)
        return self._encode_with_room(positions, _max_legal_moves(positions, np.empty(MAX_MOVES, np.int16)))

    def encode_batch(self, positions: Array, policy_indices: Array) -> tuple[Array, Array]:
        moves = policy_indices.shape[1]
        return self._encode_with_room(positions, moves), np.broadcast_to(np.arange(moves), policy_indices.shape)

    def _encode_with_room(self, positions: Array, moves: int) -> Array:
        """Like `encode`, for a caller that knows that no position has more than so many legal `moves`."""
        # The kernels would add the features of another variant to groups that this layout does not have.
        if not np.isin(positions["variant"], [variant.code for variant in playable_variants(self.variant)]).all():
            raise InputError(f"The layout {self.name} is for {self.variant}, but a position is not.")
        encoded = np.zeros((len(positions), self._row_length(moves)), np.uint16)
        _encode_all(positions, self.scratch(), encoded)
        return encoded

    def _row_length(self, moves: int) -> int:
        return self.position_slots + len(self.move_slots) * moves

    def for_kernels(self, rows: Array) -> EncodedRows:
        return EncodedRows(rows, self.position_slots, self.position_slots + np.arange(len(self.move_slots)))

    def policy(self) -> PolicyOrder:
        """Return the order in which a loader matches targets to legal moves. The network's logits have no fixed one."""
        if is_designed(self.variant):
            return order_of_all_labels()
        return policy_order(drops=True, king_promotions=True, flat=True)

    def policy_of_size(self, size: int) -> PolicyOrder:
        return self.policy()

    def policy_of_ports(self, shapes: PortShapes, name: object) -> PolicyOrder:
        if any(len(shapes.get(port, ())) != 2 for port in (INPUT, VALUE, POLICY)):
            raise InputError(f"{name} is damaged: a sparse model needs {INPUT}, {VALUE} and {POLICY} as matrices.")
        return self.policy()

    def blank_inputs(self, rows: int) -> Array:
        return np.zeros((rows, self._row_length(moves=1)), np.uint16)
