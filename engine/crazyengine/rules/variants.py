"""A variant is a name and a record of rules. `lookup` finds one by its name, and this module by a board or a code."""

import threading
import zlib
from dataclasses import dataclass, field

import chess
import chess.variant

from crazyengine.errors import InputError
from crazyengine.model_paths import short_name, without_alias
from crazyengine.rules.lichess import LICHESS_RULES
from crazyengine.rules.record import GameValue, Rules
from crazyengine.rules.table import LICHESS_ROWS, TABLE_ROWS, enter_rules
from crazyengine.rules.traits import Traits

ALL_VARIANTS = "all"  # A dataset or network names this as its variant if it is for every one of VARIANTS.
XIANGQI = "xiangqi"  # Networks can learn xiangqi, but the kernels have no rules for it.
NOT_PLAYED = "Xiangqi can be converted, trained, evaluated, exported and quantized, but not played."


@dataclass(frozen=True)
class Variant:
    """One that comes from a file has its rules in its `name`, so whatever stores the name needs the file no more."""

    name: str
    code: int  # The value of `Position.variant`.
    board_class: type[chess.Board]
    rules: Rules = field(repr=False)
    traits: Traits = field(repr=False, compare=False)

    @property
    def short_name(self) -> str:
        """The name for people, PGN and UCI."""
        return short_name(self.name)

    @property
    def has_chess960(self) -> bool:
        """Whether its first ranks are those of chess, and so can be shuffled."""
        return self.board_class().board_fen() == chess.STARTING_BOARD_FEN


# The variants of Lichess, for which python-chess has boards and the package has networks.
VARIANTS = {
    name: Variant(name, code, chess.variant.find_variant(name), rules, Traits(rules))
    for code, (name, rules) in enumerate(LICHESS_RULES.items())
}

_BY_CODE = {variant.code: variant for variant in VARIANTS.values()}
_ENTERING = threading.Lock()


def enter_variant(name: str, board_class: type[chess.Board], rules: Rules, traits: Traits) -> Variant:
    """Return the variant of this name, which gets a row in the kernels' table unless it has one."""
    # The search for a free row starts from a hash, so that processes agree on a code whatever else they have met.
    free_rows = TABLE_ROWS - LICHESS_ROWS
    first = zlib.crc32(name.encode())
    with _ENTERING:
        for attempt in range(free_rows):
            code = LICHESS_ROWS + (first + attempt) % free_rows
            if code not in _BY_CODE:
                enter_rules(code, rules, traits)
                _BY_CODE[code] = Variant(name, code, board_class, rules, traits)
            if _BY_CODE[code].name == name:
                return _BY_CODE[code]
    raise InputError(f"One process can use at most {free_rows} variants.")


def variant_with_code(code: int) -> Variant:
    return _BY_CODE[int(code)]


def variant_of(board: chess.Board | type[chess.Board]) -> Variant:
    """Return the variant of a board. Raises InputError for a board of python-chess whose rules are none of ours."""
    variant = getattr(board, "variant", None) or VARIANTS.get(without_alias(str(board.uci_variant)))
    if variant is None:
        name = board.uci_variant
        raise InputError(f"Use crazyengine.find_variant({name!r}).board_class in place of python-chess's board.")
    return variant


def is_designed(variant: str) -> bool:
    """Whether a stored name is that of a variant beyond those of Lichess: a built-in one, or one from a file."""
    return variant not in (*VARIANTS, ALL_VARIANTS, XIANGQI)


def nearest_of_lichess(variant: Variant) -> Variant:
    """Return the variant of Lichess in which the same things matter, as far as there is one."""

    def differences(other: Variant) -> list[bool]:
        # The most telling comes first.
        return [ours != theirs for ours, theirs in zip(_character(variant), _character(other), strict=True)]

    return min(VARIANTS.values(), key=differences)


def _character(variant: Variant) -> tuple[bool, ...]:
    rules = variant.rules
    traits = variant.traits
    is_losing_game = GameValue.WIN in (rules.extinction_value, rules.checkmate_value)
    goals = (traits.races_up, traits.has_horde, rules.check_counting, traits.has_hill)
    return is_losing_game, rules.blast_on_capture, traits.recycles_pieces, *goals


def covers(made_for: str, variant: str) -> bool:
    """Whether a network or dataset that was made for one variant, or for ALL_VARIANTS, serves for `variant`."""
    return made_for == variant or (made_for == ALL_VARIANTS and variant in VARIANTS)
