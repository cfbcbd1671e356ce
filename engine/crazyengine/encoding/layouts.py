"""The input layouts. A layout's name is stored in datasets and models, so its planes never change."""

from dataclasses import dataclass

import numpy as np

from crazyengine.encoding import blocks as b
from crazyengine.encoding.blocks import Block
from crazyengine.encoding.decode import decode_all
from crazyengine.encoding.planes import Encoder, encode_all
from crazyengine.encoding.policy import PolicyOrder, policy_order
from crazyengine.errors import InputError, unknown_name
from crazyengine.jit import Array
from crazyengine.rules.position import POSITION
from crazyengine.rules.variants import VARIANTS


@dataclass(frozen=True)
class Layout:
    name: str
    variant: str
    blocks: tuple[Block, ...]

    @property
    def channels(self) -> int:
        return sum(block.planes for block in self.blocks)

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.channels, 8, 8

    def policy(self, flat: bool = False) -> PolicyOrder:
        return policy_order(any(block.kind == b.POCKETS for block in self.blocks), flat)

    def policy_of_size(self, size: int) -> PolicyOrder:
        """The order that a policy of this length is in."""
        for flat in (False, True):
            if self.policy(flat).size == size:
                return self.policy(flat)
        raise InputError(
            f"A policy of {size} entries does not fit the layout {self.name}, "
            f"which has {self.policy().size} as a map and {self.policy(flat=True).size} as a flat list."
        )

    def encoder(self, normalize: bool = True) -> Encoder:
        sizes = [block.planes for block in self.blocks]
        table = [(block.kind, sum(sizes[:i]), block.planes) for i, block in enumerate(self.blocks)]
        scales = np.repeat([1 / block.divisor if normalize else 1.0 for block in self.blocks], sizes)
        roots = np.repeat([block.root and normalize for block in self.blocks], sizes)
        return Encoder(np.array(table, np.int64), scales, roots, *np.zeros((2, self.channels), np.int64))

    def encode(self, positions: Array, normalize: bool = True) -> Array:
        """[positions, channels, 8, 8]: float32 for a network, or the int16 that datasets store."""
        planes = np.empty((len(positions), self.channels, 64), np.float32 if normalize else np.int16)
        encode_all(np.ascontiguousarray(positions), self.encoder(normalize), planes)
        return planes.reshape(-1, self.channels, 8, 8)

    def normalize(self, planes: Array) -> Array:
        """Stored planes as a network gets them."""
        encoder = self.encoder()
        scaled: Array = planes * encoder.scales.astype(np.float32)[:, None, None]
        scaled[..., encoder.roots, :, :] **= 0.5
        return scaled

    def decode(self, planes: Array, normalized: bool = False) -> Array:
        """The positions behind [rows, channels, 8, 8] planes."""
        if planes.shape[1:] != (self.channels, 8, 8):
            raise InputError(f"The layout {self.name} has planes of {(self.channels, 8, 8)}, not {planes.shape[1:]}.")
        encoder = self.encoder()
        stored = planes.reshape(len(planes), self.channels, 64)
        if normalized:
            stored = np.rint(stored ** (1 + encoder.roots[:, None]) / encoder.scales[:, None])
        positions = np.zeros(len(planes), POSITION)
        positions["variant"] = VARIANTS[self.variant].code
        bad_row = decode_all(np.ascontiguousarray(stored, np.int16), encoder, positions)
        if bad_row >= 0:
            raise InputError(f"Row {bad_row} of the planes is no possible position in the layout {self.name}.")
        return positions


_PIECES = Block(b.PIECES, 12)
_ATTACK_BLOCKS = (
    _PIECES,
    Block(b.EN_PASSANT),
    Block(b.CASTLING_ROOKS),
    Block(b.WHITE_TO_MOVE),
    Block(b.MOVE_NUMBER, divisor=200),
    Block(b.CLOCK, divisor=100),
    Block(b.REPEATED),
    Block(b.CHESS960),
    Block(b.LAST_MOVES, 4),
    Block(b.OUR_HALF),
    Block(b.ATTACKS, 17),
    Block(b.CHECKERS),
    Block(b.KING_SHIELDS, 2),
)

# The defaults come first. They have 64 and 48 planes, because convolutions work on 16 channels at a time.
LAYOUTS = {
    layout.name: layout
    for layout in (
        Layout(
            "crazyhouse-attacks",
            "crazyhouse",
            (*_ATTACK_BLOCKS, Block(b.CHECK_SQUARES, 8), Block(b.POCKETS, 10, 4, root=True), Block(b.PROMOTED, 2)),
        ),
        Layout("chess-attacks", "chess", (*_ATTACK_BLOCKS, Block(b.CHECK_SQUARES, 4))),
        Layout(
            "crazyhouse-v1",
            "crazyhouse",
            (
                _PIECES,
                Block(b.REPEATED, 2),
                Block(b.POCKETS, 10, 32),
                Block(b.PROMOTED, 2),
                Block(b.EN_PASSANT),
                Block(b.WHITE_TO_MOVE),
                Block(b.MOVE_NUMBER, divisor=500),
                Block(b.CASTLING_SIDES, 4),
                Block(b.CLOCK, divisor=40),
            ),
        ),
        Layout(
            "chess-v3",
            "chess",
            (
                _PIECES,
                Block(b.REPEATED, 2),
                Block(b.EN_PASSANT),
                Block(b.CASTLING_SIDES, 4),
                Block(b.CLOCK, divisor=50),
                Block(b.LAST_MOVES, 16),
                Block(b.CHESS960),
                Block(b.SIDES, 2),
                Block(b.CHEQUER),
                Block(b.MATERIAL_LEAD, 5, 8),
                Block(b.OPPOSITE_BISHOPS),
                Block(b.CHECKERS),
                Block(b.MATERIAL, 5, 8),
            ),
        ),
    )
}

_FAMILIES = {
    "attacks": {"crazyhouse": "crazyhouse-attacks", "chess": "chess-attacks"},
    "crazyara": {"crazyhouse": "crazyhouse-v1", "chess": "chess-v3"},
}


def find_layout(name: str | None, variant: str | None = None) -> Layout:
    """A layout by name, checked against `variant`. A family name, or None for the default, needs the variant."""
    name = name or "attacks"
    if name in _FAMILIES and variant:
        name = _FAMILIES[name][variant]
    if name not in LAYOUTS:
        raise unknown_name("layout", name, [*LAYOUTS, *(_FAMILIES if variant else [])])
    layout = LAYOUTS[name]
    if variant not in (None, layout.variant):
        raise InputError(f"The layout {name} is for {layout.variant}, but the positions are {variant}.")
    return layout
