"""A layout: how positions become a network's input, and in which order its policy lists moves."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from crazyengine.encoding import blocks as b
from crazyengine.encoding.blocks import Block
from crazyengine.encoding.decode import decode_all
from crazyengine.encoding.planes import Encoder, encode_all
from crazyengine.encoding.policy import PolicyOrder, policy_order
from crazyengine.errors import InputError
from crazyengine.jit import Array
from crazyengine.rules.moves import MAX_MOVES
from crazyengine.rules.position import POSITION
from crazyengine.rules.variants import playable_variants


@dataclass(frozen=True)
class Layout:
    name: str
    variant: str  # or ALL_VARIANTS. Such a layout is narrowed to one variant for a network that has seen no other
    blocks: tuple[Block, ...]
    version: str | None = None  # in CrazyAra's file names, if it is one of CrazyAra's

    board: ClassVar[tuple[int, int]] = 8, 8

    @property
    def family(self) -> str:
        return "crazyara" if self.version else self.name.rpartition("-")[2]

    @property
    def channels(self) -> int:
        return sum(block.planes for block in self.blocks)

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.channels, *self.board

    def policy(self, flat: bool = False) -> PolicyOrder:
        kinds = {block.kind for block in self.blocks}
        return policy_order(b.POCKETS in kinds, b.VARIANT in kinds, flat)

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
        scratch = *np.zeros((2, self.channels), np.int64), np.zeros(MAX_MOVES, np.int16)
        return Encoder(np.array(table, np.int64), scales, roots, *scratch)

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

    def check_shape(self, planes: Array) -> None:
        if planes.shape[1:] != self.shape:
            raise InputError(f"The layout {self.name} has planes of {self.shape}, not {planes.shape[1:]}.")

    def decode(self, planes: Array, normalized: bool = False) -> Array:
        """The positions behind [rows, channels, 8, 8] planes."""
        self.check_shape(planes)
        encoder = self.encoder()
        stored = planes.reshape(len(planes), self.channels, 64)
        if normalized:
            stored = np.rint(stored ** (1 + encoder.roots[:, None]) / encoder.scales[:, None])
        positions = np.zeros(len(planes), POSITION)
        positions["variant"] = playable_variants(self.variant)[0].code
        bad_row = decode_all(np.ascontiguousarray(stored, np.int16), encoder, positions)
        if bad_row >= 0:
            raise InputError(f"Row {bad_row} of the planes is no possible position in the layout {self.name}.")
        return positions
