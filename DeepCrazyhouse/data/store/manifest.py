"""dataset.json: what a dataset was made from, and which parts are finished."""

import collections
import hashlib
from collections.abc import Iterable
from typing import Annotated, Literal, get_args

from pydantic import AfterValidator, BaseModel, Field, NonNegativeInt, PositiveInt

from DeepCrazyhouse.data.pgn.filters import Filters
from DeepCrazyhouse.data.pgn.languages import check_piece_letters
from DeepCrazyhouse.settings import Settings

MANIFEST = "dataset.json"
FORMAT_VERSION = 1

Split = Literal["train", "val", "test"]
Format = Literal["games", "planes", "rec"]
SPLITS: tuple[Split, ...] = get_args(Split)
DENSE_FOLDER = "planes"  # in a split's, since CrazyAra looks one folder below that


class ConversionSettings(Settings):
    """The settings that decide a source's parts."""

    filters: Filters = Filters()
    piece_letters: Annotated[str, AfterValidator(check_piece_letters)] | None = None
    split: Literal[Split, "auto"] = "auto"
    val_share: float = Field(default=0.05, ge=0, le=1)
    games_per_part: PositiveInt | None = None
    compression: Literal["lz4", "lz4hc", "zstd", "zlib", "blosclz"] = "lz4"  # of the planes format
    clevel: int = Field(default=5, ge=0, le=9)

    @property
    def splits(self) -> list[str]:
        """Those that it may send games to."""
        if self.split != "auto":
            return [self.split]
        return ["train"] * (self.val_share < 1) + ["val"] * (self.val_share > 0)


class GameLimit(Settings):
    """How many more games may be read, and kept."""

    read: int | None = Field(default=None, ge=0)
    kept: int | None = Field(default=None, ge=0)

    @property
    def reached(self) -> bool:
        return 0 in (self.read, self.kept)

    def after(self, chunk: "ChunkRecord") -> "GameLimit":
        read = None if self.read is None else max(self.read - chunk.games - sum(chunk.skipped.values()), 0)
        return GameLimit(read=read, kept=None if self.kept is None else max(self.kept - chunk.games, 0))


class PartRecord(BaseModel):
    file: str = Field(pattern=rf"^(train|val|test)/({DENSE_FOLDER}/)?[\w-]+\.zip$")
    games: NonNegativeInt
    positions: NonNegativeInt
    evals: NonNegativeInt
    results: dict[str, int]
    bytes: int

    @property
    def split(self) -> str:
        return self.file.partition("/")[0]

    @property
    def stem(self) -> str:
        return self.file.rpartition("/")[2].removesuffix(".zip")

    @property
    def mark(self) -> str:
        """Changes with its content, which it is named after."""
        return self.file


class ChunkRecord(BaseModel):
    digest: str
    lines: int
    limited: bool  # a game limit was reached in it
    parts: list[PartRecord]
    skipped: dict[str, int]
    problems: str | None = Field(pattern=r"^skipped/[\w-]+\.json$")
    repeats: str | None = Field(default=None, pattern=r"^\w+$")  # the key index's entry for the skipped duplicates
    looks_like: str | None = None  # another variant, which its untagged games seem to be of

    @property
    def files(self) -> list[str]:
        return [part.file for part in self.parts] + ([self.problems] if self.problems else [])

    @property
    def games(self) -> int:
        return sum(part.games for part in self.parts)


class SourceRecord(BaseModel):
    name: str
    path: str | None  # None for a pipe
    stamp: str | None  # size and times: while they hold, the file is not read again
    recipe: ConversionSettings
    limit: GameLimit
    chunks: list[ChunkRecord] = []
    complete: bool = False
    cut_off: bool = False
    unique: bool = False  # duplicates were skipped

    @property
    def digests(self) -> list[str]:
        return [chunk.digest for chunk in self.chunks]

    @property
    def parts(self) -> list[PartRecord]:
        return [part for chunk in self.chunks for part in chunk.parts]

    @property
    def games(self) -> int:
        return sum(chunk.games for chunk in self.chunks)


class Overlap(BaseModel):
    """How many of a dataset's games repeat others."""

    parts: str  # the fingerprint of the parts that were counted
    duplicates: NonNegativeInt
    leaked: dict[str, NonNegativeInt]  # by split: the games that are also in train


class Manifest(BaseModel):
    format_version: int = FORMAT_VERSION
    variant: str
    format: Format
    layout: str | None
    sources: dict[str, SourceRecord] = {}
    pending: dict[str, SourceRecord] = {}  # being converted; the earlier version in `sources` counts until then
    superseded: dict[str, list[SourceRecord]] = {}  # were pending when their file changed, and wait for the new version
    overlap: Overlap | None = None

    @property
    def dense_layout(self) -> str | None:
        """That of the planes in its parts. The rec format keeps games there, and its planes beside them."""
        return self.layout if self.format == "planes" else None

    def free_key(self) -> str:
        return str(max(map(int, [*self.sources, *self.pending]), default=0) + 1)

    @property
    def current(self) -> list[SourceRecord]:
        return [*self.sources.values(), *(source for key, source in self.pending.items() if key not in self.sources)]

    @property
    def unfinished(self) -> list[SourceRecord]:
        """The sources that a conversion began to add or to change, and did not get to the end of."""
        changing = [source for key, source in self.pending.items() if source != self.sources.get(key)]
        return changing + [source for source in self.sources.values() if not source.complete]

    @property
    def versions(self) -> list[SourceRecord]:
        """Every source whose files must be kept."""
        superseded = [source for own in self.superseded.values() for source in own]
        return [*self.sources.values(), *self.pending.values(), *superseded]

    @property
    def parts(self) -> list[PartRecord]:
        return [part for source in self.current for part in source.parts]


def fingerprint_of(parts: Iterable[PartRecord]) -> str:
    """Changes when the games or their order do."""
    return hashlib.sha256(" ".join(part.mark for part in parts).encode()).hexdigest()[:16]


def count_skipped(sources: Iterable[SourceRecord]) -> dict[str, int]:
    counts: collections.Counter[str] = collections.Counter()
    for source in sources:
        for chunk in source.chunks:
            counts.update(chunk.skipped)
    return dict(counts)
