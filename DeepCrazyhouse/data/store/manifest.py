"""The manifest, dataset.json, which says what a dataset was made from and which parts are finished.

The manifest lists sources, such as PGN files. A source is cut into chunks of text, and each chunk gives some parts.
A source keeps its key, a number as text, when its file changes. Its new version is pending until it is complete, and
readers see the old version until then.
"""

import collections
import hashlib
import itertools
from collections.abc import Callable, Iterable
from typing import Annotated, Any, ClassVar, Literal, get_args

from pydantic import AfterValidator, BaseModel, Field, NonNegativeInt, PositiveInt, field_serializer, model_serializer

from DeepCrazyhouse.data.pgn.filters import Filters
from DeepCrazyhouse.data.pgn.languages import check_piece_letters
from DeepCrazyhouse.settings import Settings

MANIFEST = "dataset.json"
JOURNAL_NAME = r"dataset-[0-9a-f]{20}\.jsonl"  # a regular expression
FORMAT_VERSION = 2
VERSION_WITHOUT_CHAINS = 1  # A dataset without scored positions keeps this, so that older releases can read it.

Split = Literal["train", "val", "test"]
SplitChoice = Literal[Split, "auto"]
Format = Literal["games", "planes", "rec"]
Compression = Literal["lz4", "lz4hc", "zstd", "zlib", "blosclz"]

SPLITS: tuple[Split, ...] = get_args(Split)
CRAZYARA_SPLITS = (*SPLITS, "mate_in_one")
# Parts with planes lie in this folder within their split's folder, because CrazyAra looks one level below a split.
PLANES_FOLDER = "planes"


class ConversionSettings(Settings):
    """The settings that decide which parts a source gives."""

    filters: Filters = Filters()
    piece_letters: Annotated[str, AfterValidator(check_piece_letters)] | None = None
    # This is set if the dataset's variant was only found in tags, so that nobody has chosen it for untagged games.
    untagged_is_chess: bool = False
    split: SplitChoice = "auto"
    val_share: float = Field(default=0.05, ge=0, le=1)
    games_per_part: PositiveInt | None = None
    # Blosc's compressor and level, which only the planes format uses.
    compression: Compression = "lz4"
    clevel: int = Field(default=5, ge=0, le=9)

    @property
    def splits(self) -> list[str]:
        """The splits that may receive games."""
        if self.split != "auto":
            return [self.split]
        splits = []
        if self.val_share < 1:
            splits.append("train")
        if self.val_share > 0:
            splits.append("val")
        return splits


class GameLimit(Settings):
    """How many more games may be read, and how many more may be kept. None means any number."""

    read: int | None = Field(default=None, ge=0)
    kept: int | None = Field(default=None, ge=0)
    positions: int | None = Field(default=None, ge=0)  # The chunk that brings so many is the last, and is kept whole.

    @model_serializer(mode="wrap")
    def _without_unused_keys(self, serialize: Callable[[Any], dict[str, Any]]) -> dict[str, Any]:
        # The first release refuses a key that it does not know, and can otherwise read a dataset of games.
        return {key: value for key, value in serialize(self).items() if key != "positions" or value is not None}

    @property
    def reached(self) -> bool:
        return 0 in (self.read, self.kept, self.positions)

    def after(self, chunk: "ChunkRecord") -> "GameLimit":
        """Return what is left of the limit once a chunk's games are counted."""
        games_read = chunk.games + sum(chunk.skipped.values())
        read = None if self.read is None else max(self.read - games_read, 0)
        kept = None if self.kept is None else max(self.kept - chunk.games, 0)
        new_positions = sum(part.positions for part in chunk.parts)
        positions = None if self.positions is None else max(self.positions - new_positions, 0)
        return GameLimit(read=read, kept=kept, positions=positions)


class PartRecord(BaseModel):
    """A part's file, relative to the dataset's folder, and the counts of what it holds."""

    file: str = Field(pattern=rf"^(train|val|test)/({PLANES_FOLDER}/)?[\w-]+\.zip$")
    games: NonNegativeInt
    positions: NonNegativeInt
    evals: NonNegativeInt  # the number of evaluations
    results: dict[str, int]  # the number of games by PGN result, such as "1-0"
    bytes: int
    chains: NonNegativeInt = 0  # the number of games that are chains of scored positions

    @property
    def split(self) -> str:
        return self.file.partition("/")[0]

    @property
    def stem(self) -> str:
        return self.file.rpartition("/")[2].removesuffix(".zip")

    @property
    def content_id(self) -> str:
        """A text that changes when the part's content does. The file's name serves, since it is the content's hash."""
        return self.file


class InferredPart(PartRecord):
    """A zip of CrazyAra's or a stretch of a RecordIO file, in a folder that has no manifest."""

    file: str  # any name is allowed, so the name does not give the split
    split_name: str
    evals: NonNegativeInt = 0
    results: dict[str, int] = {}
    start: int = 0  # the stretch of a RecordIO file starts at this offset and is `bytes` long

    @property
    def split(self) -> str:
        return self.split_name

    @property
    def content_id(self) -> str:
        return f"{self.file} {self.start} {self.bytes}"


class ChunkRecord(BaseModel):
    """What one chunk of a source's text gave."""

    digest: str  # the hash of the text
    lines: int
    limited: bool  # whether a game limit cut the chunk short
    parts: list[PartRecord]
    skipped: dict[str, int]  # the number of skipped games by reason
    problems: str | None = Field(pattern=r"^skipped/[\w-]+\.json$")  # the file that lists the chunk's bad games
    repeats: str | None = Field(default=None, pattern=r"^\w+$")  # the key index's entry for the skipped duplicates
    leaks: str | None = Field(default=None, pattern=r"^\w+$")  # and its entry for the skipped leaks
    looks_like: str | None = None  # another variant that the untagged games seem to belong to
    score_factor: float | None = None  # the centipawns for a unit of score, if that was fitted to the results

    @property
    def files(self) -> list[str]:
        files = [part.file for part in self.parts]
        if self.problems:
            files.append(self.problems)
        return files

    @property
    def games(self) -> int:
        return sum(part.games for part in self.parts)


class SourceRecord(BaseModel):
    """One version of a source: a file, a pipe, or the games that one network or engine played."""

    name: str
    path: str | None  # None for a pipe
    stamp: str | None  # the file's size and times; the file is not read again until they change
    recipe: ConversionSettings
    limit: GameLimit  # what was left of the limit when this source began
    chunks: list[ChunkRecord] = []
    complete: bool = False
    cut_off: bool = False  # whether the file ends early, as an interrupted download does
    unique: bool = False  # whether the same moves alone made a game a duplicate
    # If the source is a bundle of small files, these have the path of each and its number of lines.
    files: list[str] = []
    file_lines: list[int] = []

    @property
    def digests(self) -> list[str]:
        return [chunk.digest for chunk in self.chunks]

    @property
    def parts(self) -> list[PartRecord]:
        return [part for chunk in self.chunks for part in chunk.parts]

    @property
    def games(self) -> int:
        return sum(chunk.games for chunk in self.chunks)

    @property
    def score_factor(self) -> float | None:
        return next((chunk.score_factor for chunk in self.chunks if chunk.score_factor), None)

    def with_parts(self, parts: Iterable[PartRecord], digest: str = "") -> "SourceRecord":
        """Return a copy whose only chunk has these parts, and stands for no text."""
        chunk = ChunkRecord(digest=digest, lines=0, limited=False, parts=list(parts), skipped={}, problems=None)
        return self.model_copy(update={"chunks": [chunk]})

    def is_of_same_file(self, other: "SourceRecord") -> bool:
        """Return whether the file did not change between two versions. Of a pipe, that is never known."""
        return self.stamp is not None and self.stamp == other.stamp

    def stays_beside(self, old: "SourceRecord") -> bool:
        """Return whether this version replaces only the start that it shares with an old one, as a pipe does."""
        return self.path is None and self.limit == old.limit

    def chunks_after_common_start(self, digests: list[str]) -> list[ChunkRecord]:
        """Return the chunks from the first one on that another text, whose chunks have these digests, lacks."""
        pairs = zip(self.digests, digests, strict=False)
        common_start = list(itertools.takewhile(lambda pair: pair[0] == pair[1], pairs))
        return self.chunks[len(common_start) :]


class Overlap(BaseModel):
    """How many of a dataset's games repeat others."""

    parts: str  # the fingerprint of the parts that were counted
    duplicates: NonNegativeInt
    leaked: dict[str, NonNegativeInt]  # by split, the number of games that are also in train


class Manifest(BaseModel):
    """The content of dataset.json. Its three tables of sources share their keys."""

    newest_version: ClassVar[int] = FORMAT_VERSION

    format_version: int = VERSION_WITHOUT_CHAINS
    variant: str
    format: Format
    layout: str | None
    sources: dict[str, SourceRecord] = {}
    # These versions are being converted. If `sources` has an earlier version, readers still see that one.
    pending: dict[str, SourceRecord] = {}
    # These versions were pending when their file changed. They are kept until the new version is complete.
    superseded: dict[str, list[SourceRecord]] = {}
    overlap: Overlap | None = None
    # While games are being added, or after a kill, this file lists more chunks. `read_manifest` includes them.
    journal: str | None = Field(default=None, pattern=f"^{JOURNAL_NAME}$")

    @field_serializer("format_version")
    def _oldest_version_that_serves(self, _: int) -> int:
        has_chains = any(part.chains for source in self.versions for part in source.parts)
        return FORMAT_VERSION if has_chains else VERSION_WITHOUT_CHAINS

    @property
    def planes_layout(self) -> str | None:
        """The layout of the planes inside the parts. It is None for the rec format, whose parts hold only games."""
        return self.layout if self.format == "planes" else None

    def free_key(self) -> str:
        """Return a key that no source has."""
        numbers = [int(key) for key in [*self.sources, *self.pending]]
        return str(max(numbers, default=0) + 1)

    def add_chunks(self, key: str, addition: SourceRecord) -> None:
        """Add the chunks of `addition` to a source. If the key is free, `addition` becomes that source."""
        if key in self.sources:
            self.sources[key].chunks.extend(addition.chunks)
        else:
            self.sources[key] = addition

    @property
    def current(self) -> list[SourceRecord]:
        """The version of each source that readers see."""
        first_versions = [source for key, source in self.pending.items() if key not in self.sources]
        return [*self.sources.values(), *first_versions]

    @property
    def unfinished(self) -> list[SourceRecord]:
        """The sources that a conversion began to add or to change, but did not finish."""
        changing = [source for key, source in self.pending.items() if source != self.sources.get(key)]
        incomplete = [source for source in self.sources.values() if not source.complete]
        return changing + incomplete

    @property
    def versions(self) -> list[SourceRecord]:
        """Every version of every source. The files of all of them must be kept."""
        superseded = [source for versions in self.superseded.values() for source in versions]
        return [*self.sources.values(), *self.pending.values(), *superseded]

    @property
    def parts(self) -> list[PartRecord]:
        return [part for source in self.current for part in source.parts]


def fingerprint_of(parts: Iterable[PartRecord]) -> str:
    """Return a hash that changes when the parts' games or their order do."""
    content_ids = " ".join(part.content_id for part in parts)
    return hashlib.sha256(content_ids.encode()).hexdigest()[:16]


def parts_of_games(parts: Iterable[PartRecord]) -> list[PartRecord]:
    """Return the parts that do not hold scored positions. Those are seldom searched for duplicates."""
    return [part for part in parts if not part.chains]


def count_skipped(sources: Iterable[SourceRecord]) -> dict[str, int]:
    """Add up the sources' skipped games by reason."""
    counts: collections.Counter[str] = collections.Counter()
    for source in sources:
        for chunk in source.chunks:
            counts.update(chunk.skipped)
    return dict(counts)
