"""Many games in a few arrays: what the converter makes and a dataset stores."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import chess
import numpy as np

from crazyengine.jit import Array
from crazyengine.rules.boards import parse_fen, position_from_board
from crazyengine.rules.moves import MAX_MOVES, MOVE_CODES
from crazyengine.rules.position import MAX_COUNTER
from crazyengine.rules.variants import XIANGQI, covers, playable_variants
from DeepCrazyhouse.data.ragged import starts_of, take_rows
from DeepCrazyhouse.data.xiangqi.rules import position_of

NO_RESULT = 2
RESULTS = {"1-0": 1, "1/2-1/2": 0, "0-1": -1, "*": NO_RESULT}
NO_EVAL = -32_768
MATE = 32_000  # a mate in n moves is stored as MATE - n
MAX_CENTIPAWNS = 30_000


def tag_section(tags: Mapping[str, str]) -> bytes:
    """Of values that may hold any text."""
    clean = {
        name: "".join(c if c.isprintable() and c not in '"\\' else "_" for c in text) for name, text in tags.items()
    }
    return "".join(f'[{name} "{text}"]\n' for name, text in clean.items()).encode()


def read_result(tag: str) -> int:
    plain = re.sub("[–—:]", "-", tag).replace("½", "1/2").replace("0.5", "1/2").replace(" ", "")
    return RESULTS.get(plain, NO_RESULT)


@dataclass(frozen=True)
class Setup:
    """A starting position."""

    variant: str
    fen: str
    chess960: bool

    def board(self) -> chess.Board:
        return parse_fen(self.fen, playable_variants(self.variant)[0], self.chess960)

    @cached_property
    def position(self) -> Array:
        return position_of(self.fen) if self.variant == XIANGQI else position_from_board(self.board())


@dataclass(frozen=True)
class Games:
    """An optional array that nothing is known for is empty."""

    setups: list[Setup]
    # One entry per game
    setup_ids: Array
    lengths: Array
    results: Array  # for White
    tag_lengths: Array
    # One entry per move
    moves: Array
    evals: Array  # optional: centipawns for White after the move, as in PGN
    policy_lengths: Array  # optional: how many moves the search weighed before this move; 0 for no search
    masked: Array  # optional: true if the position before this move is not to be learnt from
    # Rows of the lengths above
    tags: Array  # the tag section's bytes, as in the source
    policy_moves: Array
    policy_weights: Array
    # Optional, one entry per game: centipawns for White in its first position, which no move leads to
    first_evals: Array = field(default_factory=lambda: np.zeros(0, np.int16))

    @classmethod
    def of(cls, games: Sequence[tuple[Setup, Sequence[int], int, bytes]]) -> "Games":
        """From the setup, moves, result and tags of each, without the optional arrays."""
        starts, moves, results, tags = zip(*games, strict=True) if games else [()] * 4
        numbers, none = {setup: number for number, setup in enumerate(dict.fromkeys(starts))}, np.zeros(0, np.int16)
        return cls(
            setups=list(numbers),
            setup_ids=np.array([numbers[setup] for setup in starts], np.int32),
            lengths=np.array([len(own) for own in moves], np.int32),
            results=np.array(results, np.int8),
            tag_lengths=np.array([len(text) for text in tags], np.int32),
            moves=np.array([move for own in moves for move in own], np.int16),
            evals=none,
            policy_lengths=none,
            masked=none.astype(bool),
            tags=np.frombuffer(b"".join(tags), np.uint8),
            policy_moves=none,
            policy_weights=none.astype(np.float16),
        )

    def labelled(self, evals: Sequence[int] | Array, policies: Sequence[tuple[Array, Array]]) -> "Games":
        """With an evaluation for White and a policy (its moves and weights) for the position before each move."""
        before = np.array(evals, np.int16)
        first = before[starts_of(self.lengths)]
        # As in PGN, an evaluation is stored with the move that led to its position.
        after = np.roll(before, -1)
        after[np.cumsum(self.lengths) - 1] = NO_EVAL
        return replace(
            self,
            evals=after,
            first_evals=first if (first != NO_EVAL).any() else first[:0],
            policy_lengths=np.array([len(moves) for moves, _ in policies], np.int16),
            policy_moves=np.concatenate([moves for moves, _ in policies]).astype(np.int16),
            policy_weights=np.concatenate([weights for _, weights in policies]).astype(np.float16),
        )

    def evals_before_moves(self) -> Array:
        """For White, with NO_EVAL where there is none. These are what `labelled` was given."""
        before = np.roll(self.evals, 1) if len(self.evals) else np.full(len(self.moves), NO_EVAL, np.int16)
        before[starts_of(self.lengths)] = self.first_evals if len(self.first_evals) else NO_EVAL
        return before

    def check(self, variant: str) -> None:
        """Raises ValueError unless the arrays fit each other, which kernels take on trust."""
        games, plies, entries = len(self), len(self.moves), self.policy_lengths.sum()
        rules: dict[str, tuple[Collection[object], float, float]] = {  # the sizes it may have, and its range
            "setup_ids": ([games], 0, len(self.setups) - 1),
            "lengths": ([games], 1, MAX_COUNTER),
            "results": ([games], -1, NO_RESULT),
            "tag_lengths": ([games], 0, len(self.tags)),
            "moves": ([self.lengths.sum()], 0, MOVE_CODES),
            "evals": ([0, plies], NO_EVAL, MATE),
            "first_evals": ([0, games], NO_EVAL, MATE),
            "policy_lengths": ([0, plies], 0, MAX_MOVES),
            "masked": ([0, plies], 0, 1),
            "tags": ([self.tag_lengths.sum()], 0, 255),
            "policy_moves": ([entries], 0, MOVE_CODES),
            "policy_weights": ([entries], 0, 1),
        }
        for name, (sizes, low, high) in rules.items():
            values = getattr(self, name)
            if len(values) not in sizes or (len(values) and not low <= values.min() <= values.max() <= high):
                raise ValueError(f"{name} does not fit the other arrays")
        if not all(covers(variant, setup.variant) and len(setup.position) for setup in self.setups):
            raise ValueError(f"its games are not {variant}")

    @property
    def is_xiangqi(self) -> bool:
        return any(setup.variant == XIANGQI for setup in self.setups[:1])

    def move_lists(self) -> list[Array]:
        return np.split(self.moves, np.cumsum(self.lengths)[:-1]) if len(self) else []

    def tag_sections(self) -> Iterator[bytes]:
        return (
            self.tags[a : a + n].tobytes() for a, n in zip(starts_of(self.tag_lengths), self.tag_lengths, strict=True)
        )

    def __len__(self) -> int:
        return len(self.lengths)

    @property
    def positions(self) -> int:
        """How many samples the games give."""
        return len(self.moves) - int(np.count_nonzero(self.masked))

    def select(self, rows: Array) -> "Games":
        lengths, starts = self.lengths[rows], starts_of(self.lengths)[rows]
        used, setup_ids = np.unique(self.setup_ids[rows], return_inverse=True)

        def per_move(values: Array) -> Array:
            return take_rows(values, starts, lengths) if len(values) else values

        def per_policy_entry(values: Array) -> Array:
            if not len(values):
                return values
            bounds = np.r_[0, np.cumsum(self.policy_lengths, dtype=np.int64)]
            return take_rows(values, bounds[starts], bounds[starts + lengths] - bounds[starts])

        return Games(
            setups=[self.setups[i] for i in used],
            setup_ids=setup_ids.astype(np.int32),
            lengths=lengths,
            results=self.results[rows],
            tag_lengths=self.tag_lengths[rows],
            moves=per_move(self.moves),
            evals=per_move(self.evals),
            first_evals=self.first_evals[rows] if len(self.first_evals) else self.first_evals,
            policy_lengths=per_move(self.policy_lengths),
            masked=per_move(self.masked),
            tags=take_rows(self.tags, starts_of(self.tag_lengths)[rows], self.tag_lengths[rows]),
            policy_moves=per_policy_entry(self.policy_moves),
            policy_weights=per_policy_entry(self.policy_weights),
        )
