"""Many games in a few flat arrays. The converter and self-play produce this form, and a dataset stores it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import chess
import numpy as np

from crazyengine.encoding.value import CENTIPAWN_SCALE, MAX_VALUE
from crazyengine.jit import Array
from crazyengine.rules.boards import board_from_position, parse_fen, position_from_board
from crazyengine.rules.lookup import playable_variants
from crazyengine.rules.moves import MAX_MOVES, MOVE_CODES
from crazyengine.rules.playable import are_playable
from crazyengine.rules.position import MAX_COUNTER, POSITION, WHITE
from crazyengine.rules.variants import XIANGQI, covers, variant_of
from DeepCrazyhouse.data.ragged import starts_of, take_rows
from DeepCrazyhouse.data.xiangqi.rules import position_of

NO_RESULT = 2
RESULTS = {"1-0": 1, "1/2-1/2": 0, "0-1": -1, "*": NO_RESULT}
RESULT_TEXTS = {result: text for text, result in RESULTS.items()}

NO_EVAL = -32_768
MATE = 32_000  # A mate in n moves is stored as MATE - n.
MAX_CENTIPAWNS = 30_000


def tag_section(tags: Mapping[str, str]) -> bytes:
    """Write PGN tags. A character that could break out of a value becomes an underscore."""
    lines = []
    for name, value in tags.items():
        safe_value = "".join(char if char.isprintable() and char not in '"\\' else "_" for char in value)
        lines.append(f'[{name} "{safe_value}"]\n')
    return "".join(lines).encode()


def read_result(tag: str) -> int:
    """Return the result for White that a Result tag states, in any usual spelling, or NO_RESULT."""
    with_hyphen = re.sub("[–—:]", "-", tag)
    standard = with_hyphen.replace("½", "1/2").replace("0.5", "1/2").replace(" ", "")
    return RESULTS.get(standard, NO_RESULT)


def evals_of_values(values: Array) -> Array:
    """Turn values from -1 to 1 into centipawns, and NaN into NO_EVAL."""
    centipawns = np.rint(CENTIPAWN_SCALE * np.arctanh(values.clip(-MAX_VALUE, MAX_VALUE)))
    return np.where(np.isnan(values), NO_EVAL, centipawns).astype(np.int16)


def unless_all_unknown(evals: Array) -> Array:
    """Return the evaluations, or an empty array if all are NO_EVAL, which is how `Games` stores that."""
    return evals if (evals != NO_EVAL).any() else evals[:0]


@dataclass(frozen=True)
class Setup:
    """The position that a game starts from, as in PGN's SetUp and FEN tags."""

    variant: str
    fen: str
    chess960: bool

    def board(self) -> chess.Board:
        return parse_fen(self.fen, playable_variants(self.variant)[0], self.chess960)

    @cached_property
    def position(self) -> Array:
        """An array of this one position. Raises InputError if the FEN cannot be played from."""
        if self.variant == XIANGQI:
            return position_of(self.fen)
        return position_from_board(self.board())

    def __reduce__(self) -> Any:
        # The process that gets this must look the variant up before its kernels can play from the position.
        return Setup, (self.variant, self.fen, self.chess960)


class PositionSetups(Sequence[Setup]):
    """Setups that are held as an array of positions, because scored positions have too many for an object each."""

    def __init__(self, positions: Array) -> None:
        self.positions = positions

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, index: Any) -> Any:
        board = board_from_position(self.positions[index])
        return Setup(variant=variant_of(board).name, fen=board.fen(), chess960=board.chess960)


def positions_of_setups(setups: Sequence[Setup]) -> Array:
    """Return the position of each setup, none of which may be xiangqi's."""
    if isinstance(setups, PositionSetups):
        return setups.positions
    return np.array([setup.position[0] for setup in setups], POSITION)


class UnpackedGame(NamedTuple):
    """One game, as `Games.of` takes it."""

    setup: Setup
    moves: Sequence[int]
    result: int  # For White, or NO_RESULT.
    tags: bytes  # The tag section.


@dataclass(frozen=True, kw_only=True)
class Games:
    """Many games, whose moves, tags and search policies stand end to end, divided up by arrays of lengths.

    An optional array is empty if none of the games has anything to put in it.
    """

    setups: Sequence[Setup]  # The starting positions. They are distinct, unless they are PositionSetups.

    # These have one entry for each game.
    setup_ids: Array  # An index into `setups`.
    lengths: Array  # The number of moves.
    results: Array  # For White, or NO_RESULT.
    tag_lengths: Array

    # These have one entry for each move. All but the first are optional.
    moves: Array  # The last of a chain of scored positions may be NO_MOVE.
    evals: Array = field(default_factory=lambda: np.zeros(0, np.int16))  # Centipawns for White after the move.
    # The number of moves in the search policy before this move, or 0 if there was no search.
    policy_lengths: Array = field(default_factory=lambda: np.zeros(0, np.int16))
    # True drops the position before this move from the samples, as in NumPy's masked arrays. Self-play drops its
    # opening moves and fast moves in this way, and `own_moves` the opponents' moves.
    # This has nothing to do with masking illegal moves.
    masked: Array = field(default_factory=lambda: np.zeros(0, bool))

    # These are divided up by `tag_lengths` and `policy_lengths`.
    tags: Array  # The bytes of the tag sections, as in the source.
    policy_moves: Array = field(default_factory=lambda: np.zeros(0, np.int16))
    policy_weights: Array = field(default_factory=lambda: np.zeros(0, np.float16))

    # Optional: each game's evaluation for White in its first position. `evals` has no place for it.
    first_evals: Array = field(default_factory=lambda: np.zeros(0, np.int16))

    @classmethod
    def of(cls, games: Sequence[UnpackedGame]) -> "Games":
        """Pack games into arrays. The optional arrays stay empty."""
        id_of_setup: dict[Setup, int] = {}
        for game in games:
            id_of_setup.setdefault(game.setup, len(id_of_setup))
        return cls(
            setups=list(id_of_setup),
            setup_ids=np.array([id_of_setup[game.setup] for game in games], np.int32),
            lengths=np.array([len(game.moves) for game in games], np.int32),
            results=np.array([game.result for game in games], np.int8),
            tag_lengths=np.array([len(game.tags) for game in games], np.int32),
            moves=np.array([move for game in games for move in game.moves], np.int16),
            tags=np.frombuffer(b"".join(game.tags for game in games), np.uint8),
        )

    def __len__(self) -> int:
        return len(self.lengths)

    @property
    def positions(self) -> int:
        """The number of samples that the games give."""
        return len(self.moves) - int(np.count_nonzero(self.masked))

    @property
    def is_of_scored_positions(self) -> bool:
        """Whether some of the games are chains of scored positions."""
        return isinstance(self.setups, PositionSetups)

    @property
    def is_xiangqi(self) -> bool:
        # Xiangqi is never mixed with another variant, so the first setup speaks for all.
        return not self.is_of_scored_positions and bool(self.setups) and self.setups[0].variant == XIANGQI

    def move_lists(self) -> list[Array]:
        """Return the moves of each game."""
        if len(self) == 0:
            return []
        return np.split(self.moves, starts_of(self.lengths)[1:])

    def tag_sections(self) -> Iterator[bytes]:
        """Yield the tag section of each game."""
        for start, length in zip(starts_of(self.tag_lengths), self.tag_lengths, strict=True):
            yield self.tags[start : start + length].tobytes()

    def labelled(self, evals: Sequence[int] | Array, policies: Sequence[tuple[Array, Array]]) -> "Games":
        """Return the same games with a search's results for the position before each move.

        `evals` are centipawns for White, and each policy is a pair of moves and their weights.
        """
        return replace(
            self.with_evals(evals),
            policy_lengths=np.array([len(moves) for moves, _ in policies], np.int16),
            policy_moves=np.concatenate([moves for moves, _ in policies]).astype(np.int16),
            policy_weights=np.concatenate([weights for _, weights in policies]).astype(np.float16),
        )

    def with_evals(self, evals: Sequence[int] | Array) -> "Games":
        """Return the same games with these centipawns for White in the position before each move."""
        before_moves = np.array(evals, np.int16)
        first_evals = unless_all_unknown(before_moves[starts_of(self.lengths)])
        # As in PGN, an evaluation is stored with the move that led to its position. So a last move has none.
        after_moves = np.roll(before_moves, -1)
        last_moves = np.cumsum(self.lengths) - 1
        after_moves[last_moves] = NO_EVAL
        return replace(self, evals=after_moves, first_evals=first_evals)

    def evals_before_moves(self) -> Array:
        """Return the evaluation for White before each move, or NO_EVAL. This undoes the shift of `with_evals`."""
        before_moves = np.roll(self.evals, 1) if len(self.evals) else np.full(len(self.moves), NO_EVAL, np.int16)
        # The roll gave each game's first position the last evaluation of another game, which is replaced here.
        before_moves[starts_of(self.lengths)] = self.first_evals if len(self.first_evals) else NO_EVAL
        return before_moves

    def with_only_moves_of(self, white: Array, black: Array) -> "Games":
        """Return the games with the other moves masked. `white` and `black` say where that side's moves stay."""
        first_sides = np.array([setup.position["side"][0] for setup in self.setups], np.int64)[self.setup_ids]
        plies = np.arange(len(self.moves)) - np.repeat(starts_of(self.lengths), self.lengths)
        sides = (np.repeat(first_sides, self.lengths) + plies) % 2
        stays = np.where(sides == WHITE, np.repeat(white, self.lengths), np.repeat(black, self.lengths))
        return replace(self, masked=~stays)

    def select(self, rows: Array) -> "Games":
        """Return the games with the given indices, in that order."""
        lengths = self.lengths[rows]
        starts = starts_of(self.lengths)[rows]
        tag_lengths = self.tag_lengths[rows]
        tag_starts = starts_of(self.tag_lengths)[rows]
        used_setups, setup_ids = np.unique(self.setup_ids[rows], return_inverse=True)

        def select_moves(values: Array) -> Array:
            return take_rows(values, starts, lengths) if len(values) else values

        def select_policy_entries(values: Array) -> Array:
            if len(values) == 0:
                return values
            entries_before_move = np.r_[0, np.cumsum(self.policy_lengths, dtype=np.int64)]
            entry_starts = entries_before_move[starts]
            entry_ends = entries_before_move[starts + lengths]
            return take_rows(values, entry_starts, entry_ends - entry_starts)

        setups: Sequence[Setup]
        if isinstance(self.setups, PositionSetups):
            setups = PositionSetups(self.setups.positions.take(used_setups))
        else:
            setups = [self.setups[setup_id] for setup_id in used_setups]
        return Games(
            setups=setups,
            setup_ids=setup_ids.astype(np.int32),
            lengths=lengths,
            results=self.results[rows],
            tag_lengths=tag_lengths,
            moves=select_moves(self.moves),
            evals=select_moves(self.evals),
            policy_lengths=select_moves(self.policy_lengths),
            masked=select_moves(self.masked),
            tags=take_rows(self.tags, tag_starts, tag_lengths),
            policy_moves=select_policy_entries(self.policy_moves),
            policy_weights=select_policy_entries(self.policy_weights),
            first_evals=self.first_evals[rows] if len(self.first_evals) else self.first_evals,
        )

    def check(self, variant: str) -> None:
        """Raise ValueError unless the arrays fit each other and the variant. The kernels take that on trust."""
        games = len(self)
        plies = len(self.moves)
        policy_entries = self.policy_lengths.sum()
        self._check_array("setup_ids", size=games, low=0, high=len(self.setups) - 1)
        self._check_array("lengths", size=games, low=1, high=MAX_COUNTER)
        self._check_array("results", size=games, low=-1, high=NO_RESULT)
        self._check_array("tag_lengths", size=games, low=0, high=len(self.tags))
        self._check_array("moves", size=self.lengths.sum(), low=0, high=MOVE_CODES)
        self._check_array("evals", size=plies, low=NO_EVAL, high=MATE, optional=True)
        self._check_array("first_evals", size=games, low=NO_EVAL, high=MATE, optional=True)
        self._check_array("policy_lengths", size=plies, low=0, high=MAX_MOVES, optional=True)
        self._check_array("masked", size=plies, low=0, high=1, optional=True)
        self._check_array("tags", size=self.tag_lengths.sum(), low=0, high=255)
        self._check_array("policy_moves", size=policy_entries, low=0, high=MOVE_CODES)
        self._check_array("policy_weights", size=policy_entries, low=0, high=1)
        if isinstance(self.setups, PositionSetups):
            codes = [] if variant == XIANGQI else [served.code for served in playable_variants(variant)]
            is_sound = np.isin(self.setups.positions["variant"], codes) & are_playable(self.setups.positions)
        else:
            # Asking for the position also parses and validates the FEN.
            is_sound = np.array([covers(variant, setup.variant) and len(setup.position) for setup in self.setups])
        if not is_sound.all():
            raise ValueError(f"its games are not {variant}")

    def _check_array(self, name: str, *, size: int, low: int, high: int, optional: bool = False) -> None:
        values = getattr(self, name)
        is_empty = len(values) == 0
        has_right_size = len(values) == size or (optional and is_empty)
        if not has_right_size or not (is_empty or low <= values.min() <= values.max() <= high):
            raise ValueError(f"{name} does not fit the other arrays")


def _join_setups(pieces: Sequence[Games]) -> tuple[Sequence[Setup], list[Array]]:
    """Return the setups of all pieces, and for each piece its games' indices into them."""
    if any(games.is_of_scored_positions for games in pieces):
        positions = np.concatenate([positions_of_setups(games.setups) for games in pieces], dtype=POSITION)
        first_ids = starts_of(np.array([len(games.setups) for games in pieces]))
        return PositionSetups(positions), [games.setup_ids + first_ids[i] for i, games in enumerate(pieces)]
    setups = list(dict.fromkeys(setup for games in pieces for setup in games.setups))
    id_of_setup = {setup: setup_id for setup_id, setup in enumerate(setups)}
    return setups, [np.array([id_of_setup[setup] for setup in games.setups])[games.setup_ids] for games in pieces]


def join_games(pieces: Sequence[Games]) -> Games:
    """Return all games of the pieces, in order."""
    if len(pieces) <= 1:
        return pieces[0] if pieces else Games.of([])
    setups, setup_ids = _join_setups(pieces)

    def join(name: str) -> Array:
        return np.concatenate([getattr(games, name) for games in pieces])

    def join_optional(name: str, *, as_long_as: str, filler: int) -> Array:
        """Join an optional array. If only some of the pieces have it, the others get one that says nothing."""
        if not any(len(getattr(games, name)) for games in pieces):
            return join(name)
        arrays = []
        for games in pieces:
            values = getattr(games, name)
            arrays.append(values if len(values) else np.full(len(getattr(games, as_long_as)), filler, values.dtype))
        return np.concatenate(arrays)

    return Games(
        setups=setups,
        setup_ids=np.concatenate(setup_ids).astype(np.int32),
        lengths=join("lengths"),
        results=join("results"),
        tag_lengths=join("tag_lengths"),
        moves=join("moves"),
        evals=join_optional("evals", as_long_as="moves", filler=NO_EVAL),
        policy_lengths=join_optional("policy_lengths", as_long_as="moves", filler=0),
        masked=join_optional("masked", as_long_as="moves", filler=False),
        tags=join("tags"),
        policy_moves=join("policy_moves"),
        policy_weights=join("policy_weights"),
        first_evals=join_optional("first_evals", as_long_as="lengths", filler=NO_EVAL),
    )
