"""The converter's public face."""

import io
import itertools
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from crazyengine.cores import usable_cores
from crazyengine.encoding.layouts import find_layout
from crazyengine.errors import InputError, unknown_name
from crazyengine.rules.variants import XIANGQI, variant_name
from DeepCrazyhouse.cluster import open_cluster
from DeepCrazyhouse.data.chunk_task import ChunkTask, games_within, make_files, read_games_in
from DeepCrazyhouse.data.conversion import CHUNK_BYTES, Conversion, Input, detect_variant
from DeepCrazyhouse.data.dataset import Dataset
from DeepCrazyhouse.data.dataset_writer import BAD_GAMES, DatasetWriter
from DeepCrazyhouse.data.dump import game_texts
from DeepCrazyhouse.data.manifest import MANIFEST, SPLITS, Format, Limit, Manifest, Recipe, SourceRecord, count_skipped
from DeepCrazyhouse.data.pgn import reasons
from DeepCrazyhouse.data.pgn.chunks import Chunk
from DeepCrazyhouse.data.pgn.comments import comment_is_open
from DeepCrazyhouse.data.pgn.filters import Filters
from DeepCrazyhouse.data.pgn.sources import Source, find_sources
from DeepCrazyhouse.data.pgn.variant_tags import read_variant_tag
from DeepCrazyhouse.data.records import write_records
from DeepCrazyhouse.progress import log
from DeepCrazyhouse.storage import StrPath, sole_writer

_BAD_GAMES_SHOWN = 5

Selection = tuple[list[io.StringIO], int, list[int], list[int], list[int]]


@dataclass(frozen=True)
class ConversionReport:
    """What the dataset holds from the inputs of one call, whether converted now or earlier."""

    variant: str
    games: int
    positions: int
    new_games: int
    skipped: dict[str, int]
    seconds: float


class PGN2PlanesConverter:
    """Converts PGN files in `pgn_dir` (a folder, a file or a list of them) into the dataset `data_dir`.

    The positional arguments are CrazyAra's, but by default nothing is limited or filtered. `min_elo_both` is a rating,
    or a mapping from variant names to ratings with "Chess" as the fallback. `dataset_type` is train, val, test or
    auto. `ray` is the address of a Ray cluster to convert on, or "local". `piece_letters` are those of another language
    than English, for king, queen, rook, bishop and knight, such as "KDTLS".
    Further keywords are filters, as in docs/data.md. Bad input raises InputError.
    """

    def __init__(
        self,
        limit_nb_games_to_analyze: int = 0,
        nb_games_per_file: int | None = None,
        max_nb_files: int = 0,
        min_elo_both: int | Mapping[str, int] | None = None,
        termination_conditions: Sequence[str] | None = None,
        compression: str = "lz4",
        clevel: int = 5,
        log_lvl: int | None = None,
        dataset_type: str = "train",
        use_all_games: bool = False,
        first_pgn_to_analyze: str | None = None,
        min_number_moves: int = 0,
        *,
        pgn_dir: StrPath | Iterable[StrPath],
        data_dir: StrPath,
        variant: str | None = None,
        format: Format | None = None,
        layout: str | None = None,
        val_share: float = 0.05,
        max_games: int | None = None,
        workers: int | None = None,
        ray: str | None = None,
        piece_letters: str | None = None,
        **filters: Any,
    ) -> None:
        if format is not None and format not in CHUNK_BYTES:
            raise unknown_name("format", format, CHUNK_BYTES)
        if log_lvl is not None:
            log.setLevel(log_lvl)
        if termination_conditions and not use_all_games:
            filters["terminations"] = termination_conditions
        if min_number_moves:
            filters["min_plies"] = 2 * min_number_moves - 1
        if max_nb_files:
            nb_games_per_file = nb_games_per_file or 1000
            max_games = min(max_games or np.iinfo(int).max, max_nb_files * nb_games_per_file)
        self._inputs = [pgn_dir] if isinstance(pgn_dir, str) or not isinstance(pgn_dir, Iterable) else list(pgn_dir)
        self._folder, self._first_pgn = Path(data_dir).expanduser(), first_pgn_to_analyze
        self._variant = variant_name(variant) if variant else None
        self._format, self._layout = format, layout
        self._min_elo = None if use_all_games else min_elo_both
        self._limit = Limit(read=limit_nb_games_to_analyze or None, kept=max_games)
        self._workers, self._ray = workers or usable_cores(), ray
        names: dict[str, Any] = {"split": dataset_type, "compression": compression}
        self._recipe = Recipe(
            **names,
            filters=Filters(**filters),
            piece_letters=piece_letters,
            val_share=val_share,
            games_per_part=nb_games_per_file,
            clevel=clevel,
        )

    def convert_all_pgns_to_planes(self) -> int:
        """Convert every file and return the number of games kept."""
        return self.convert().games

    def convert_pgn_to_planes(self, pgn_name: str | None = None) -> int:
        """Convert one file, by default the first, and return the number of games kept."""
        return self._convert(self._named_source(pgn_name)).games

    def filter_pgn(self) -> Selection:
        """The first file's kept games as PGN, their number, and White's wins, Black's wins and draws per part."""
        return self._select(self._named_source(None)[0])

    def filter_all_pgns(self) -> tuple[list[Any], ...]:
        """The five results of `filter_pgn`, each as a list by file."""
        return tuple(map(list, zip(*map(self._select, find_sources(self._inputs)), strict=True)))

    def convert(self) -> ConversionReport:
        """Convert every file. What an earlier call finished is not done again."""
        return self._convert(find_sources(self._inputs))

    def _named_source(self, name: str | None) -> list[Source]:
        sources, name = find_sources(self._inputs), name or self._first_pgn
        named = [source for source in sources if name in (None, source.name, Path(source.name).name)]
        if not named:
            raise unknown_name("PGN file", str(name), [Path(source.name).name for source in sources])
        return named[:1]

    def _recipe_for(self, variant: str) -> Recipe:
        rating = self._min_elo
        if isinstance(rating, Mapping):
            by_variant = {read_variant_tag(name).name: elo for name, elo in rating.items()}
            rating = by_variant.get(variant, by_variant.get("chess"))
            if rating is None:
                raise InputError(f"min_elo_both has no rating for {variant}, and none for 'Chess' to fall back on.")
        if not rating:
            return self._recipe
        filters = Filters(**{**self._recipe.filters.model_dump(), "min_elo": rating})
        return self._recipe.model_copy(update={"filters": filters})

    def _select(self, source: Source) -> Selection:
        given = Input(source, CHUNK_BYTES["games"])
        variant = self._variant or detect_variant([given])
        readings = (read_games_in(chunk, variant, self._recipe_for(variant)) for chunk in given)
        texts: list[io.StringIO] = []
        kept, results = np.zeros(0, bool), []
        for reading in readings:
            kept = np.r_[kept, reading.reasons == reasons.KEPT]
            read = games_within(kept, self._limit)
            games = reading.games.select(np.arange(np.count_nonzero(kept[:read]) - len(texts)))
            texts += map(io.StringIO, game_texts(games))
            results += games.results.tolist()
            if read < len(kept):
                break
        size = self._recipe.games_per_part or len(results) or 1
        parts = [results[start : start + size] for start in range(0, len(results), size)]
        white, black, draws = ([part.count(result) for part in parts] for result in (1, -1, 0))
        return texts, len(texts), white, black, draws

    def _existing_manifest(self) -> Manifest | None:
        if not (self._folder / MANIFEST).exists():
            return None
        manifest = Dataset(self._folder).manifest
        layout = self._layout and find_layout(self._layout, manifest.variant).name
        for name, wanted in (("variant", self._variant), ("format", self._format), ("layout", layout)):
            if wanted and wanted != getattr(manifest, name):
                stored = getattr(manifest, name) or "none, since it stores games"
                raise InputError(f"{self._folder} has the {name} {stored}, not {wanted}. Choose another output folder.")
        return manifest

    def _new_manifest(self, format: Format, inputs: list[Input]) -> Manifest:
        if any(not DatasetWriter.is_ours(path) for split in SPLITS for path in self._folder.glob(f"{split}/*/*.zip")):
            raise InputError(f"{self._folder} holds a dataset of CrazyAra's, which cannot be added to.")
        variant = self._variant or detect_variant(inputs)
        if variant == XIANGQI and self._format not in (None, format := "planes"):
            raise InputError("Xiangqi is stored in the planes format.")
        layout = None if format == "games" else find_layout(self._layout or "crazyara", variant).name
        return Manifest(variant=variant, format=format, layout=layout)

    def _convert(self, sources: list[Source]) -> ConversionReport:
        with sole_writer(self._folder), open_cluster(self._ray, self._workers) as cluster:
            manifest = self._existing_manifest()
            format = manifest.format if manifest else self._format or ("planes" if self._layout else "games")
            if format == "games" and self._layout:
                raise InputError("The games format serves every layout: choose it when training, with --layout.")
            _compile_kernels(format)
            began = time.perf_counter()
            inputs = [Input(source, CHUNK_BYTES[format]) for source in sources]
            manifest = manifest or self._new_manifest(format, inputs)
            writer = DatasetWriter(self._folder, manifest)
            conversion = Conversion(writer, self._recipe_for(manifest.variant), self._limit, self._workers, cluster)
            conversion.run(inputs)
            records = list(conversion.records.values())
            parts = [part for record in records for part in record.parts]
            bad_games = list(itertools.islice(writer.bad_games(records), _BAD_GAMES_SHOWN))
            writer.finish(conversion.records, accept=bool(parts))
            for split in SPLITS if parts and manifest.format == "rec" else ():
                write_records(dataset := Dataset(self._folder), split, dataset.layout(), self._folder)
        if not parts:
            raise InputError(_why_nothing(records, manifest.variant, bad_games))
        _warn(records, manifest, bad_games, self._folder)
        return ConversionReport(
            variant=manifest.variant,
            games=sum(part.games for part in parts),
            positions=sum(part.positions for part in parts),
            new_games=conversion.new_games,
            skipped=count_skipped(records),
            seconds=time.perf_counter() - began,
        )


def _compile_kernels(format: Format) -> None:
    """Convert a one-move game, so that compiling is over before the clock starts."""
    chunk = Chunk(b"1. e4 1-0", True)
    make_files(
        ChunkTask("chess", find_layout(None, "chess").name if format == "planes" else None, Recipe(), "", chunk),
        Limit(),
    )
    comment_is_open(np.frombuffer(chunk.text, np.uint8), 0)


def _why_nothing(records: list[SourceRecord], variant: str, bad_games: list[str]) -> str:
    if skipped := count_skipped(records):
        return "\n".join([f"No {variant} game was kept. Skipped:", reasons.describe(skipped), *bad_games])
    names = ", ".join(record.name for record in records[:3])
    return f"No game was found in {names}: it is empty, {'cut off' if records[0].cut_off else 'or not PGN'}."


def _warn(records: list[SourceRecord], manifest: Manifest, bad_games: list[str], folder: Path) -> None:
    first_with = {source.chunks[0].digest: source for source in reversed(manifest.current) if source.games}
    for record in records:
        if record.games and (twin := first_with.get(record.chunks[0].digest, record)) is not record:
            log.warning("%s repeats games of %s. The dataset now holds them twice.", record.name, twin.name)
        if record.cut_off:
            log.warning("%s is cut off. The games before the cut were kept.", record.name)
        elif record.chunks and not record.parts and not count_skipped([record]):
            log.warning("No game was found in %s.", record.name)
    if bad_games:
        log.warning("Bad games were skipped; %s lists them all.\n  %s", folder / BAD_GAMES, "\n  ".join(bad_games))
