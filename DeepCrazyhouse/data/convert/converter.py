"""The converter's public class, which has the name, arguments and methods of CrazyAra's."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, cast

from crazyengine.cores import usable_cores
from crazyengine.errors import unknown_name
from crazyengine.rules.lookup import variant_name
from DeepCrazyhouse.data.convert.conversion import CHUNK_BYTES, ConversionReport, run_conversion
from DeepCrazyhouse.data.convert.request import ConversionRequest
from DeepCrazyhouse.data.convert.selection import GameSelection, SelectedGames, select_games, select_pgn
from DeepCrazyhouse.data.pgn.filters import Filters
from DeepCrazyhouse.data.pgn.inputs import find_sources
from DeepCrazyhouse.data.pgn.sources import Source
from DeepCrazyhouse.data.positions.chunks import SCORED_POSITIONS
from DeepCrazyhouse.data.store.manifest import Compression, ConversionSettings, Format, GameLimit, SplitChoice
from DeepCrazyhouse.data.store.parts import GAMES_PER_PLANES_PART
from DeepCrazyhouse.progress import log
from DeepCrazyhouse.storage import StrPath


class PGN2PlanesConverter:
    """Converts the PGN files in `pgn_dir` (a folder, a file or a list of them) into the dataset `data_dir`.

    `convert` also takes files of scored positions, such as binpack.

    The positional arguments are CrazyAra's, but by default nothing is limited or filtered.

    - `min_elo_both` is a rating, or a mapping from variant names to ratings with "Chess" as the fallback.
    - `dataset_type` is train, val, test or auto.
    - `max_positions` ends the conversion with the chunk that brings so many.
    - `ray` is the address of a Ray cluster to convert on, or "local".
    - `piece_letters` are another language's letters for king, queen, rook, bishop and knight, such as "KDTLS".
    - `unique` skips every game whose moves the dataset holds already, even with other players or another date.

    Further keywords are the filters that docs/python.md lists. Bad input raises InputError.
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
        max_positions: int | None = None,
        workers: int | None = None,
        ray: str | None = None,
        piece_letters: str | None = None,
        unique: bool = False,
        **filters: Any,
    ) -> None:
        if format is not None and format not in CHUNK_BYTES:
            raise unknown_name("format", format, CHUNK_BYTES)
        if log_lvl is not None:
            log.setLevel(log_lvl)
        if termination_conditions and not use_all_games:
            filters["terminations"] = termination_conditions
        if min_number_moves:
            # A game has n moves once White has made the nth.
            filters["min_plies"] = 2 * min_number_moves - 1
        if max_nb_files:
            nb_games_per_file = nb_games_per_file or GAMES_PER_PLANES_PART
            games_in_all_files = max_nb_files * nb_games_per_file
            max_games = min(max_games, games_in_all_files) if max_games else games_in_all_files

        if isinstance(pgn_dir, str) or not isinstance(pgn_dir, Iterable):
            self._input_paths = [pgn_dir]
        else:
            self._input_paths = list(pgn_dir)
        self._first_pgn = first_pgn_to_analyze
        self._request = ConversionRequest(
            folder=Path(data_dir).expanduser(),
            variant=variant_name(variant) if variant else None,
            format=format,
            layout=layout,
            limit=GameLimit(read=limit_nb_games_to_analyze or None, kept=max_games, positions=max_positions),
            # The settings check the two strings that are cast here.
            settings=ConversionSettings(
                filters=Filters(**filters),
                piece_letters=piece_letters,
                split=cast(SplitChoice, dataset_type),
                val_share=val_share,
                games_per_part=nb_games_per_file,
                compression=cast(Compression, compression),
                clevel=clevel,
            ),
            min_elo=None if use_all_games else min_elo_both,
            unique=unique,
            workers=workers or usable_cores(),
            ray_address=ray,
        )

    def convert(self) -> ConversionReport:
        """Convert every file. What an earlier call finished is not done again."""
        return run_conversion(self._request, find_sources(self._input_paths, SCORED_POSITIONS))

    def convert_all_pgns_to_planes(self) -> int:
        """Convert every file, and return the number of games kept."""
        return self.convert().games

    def convert_pgn_to_planes(self, pgn_name: str | None = None) -> int:
        """Convert one file, by default the first, and return the number of games kept."""
        return run_conversion(self._request, [self._find_source(pgn_name)]).games

    def filter_pgn(self) -> GameSelection:
        """Return the first file's kept games as PGN, their number, and White's wins, Black's wins and draws by part."""
        return select_pgn(self._request, self._find_source(None))

    def filter_all_pgns(self) -> tuple[list[Any], ...]:
        """Return the five results of `filter_pgn`, each as a list with an entry for each file."""
        selections = [select_pgn(self._request, source) for source in find_sources(self._input_paths)]
        return tuple([getattr(selection, name) for selection in selections] for name in GameSelection._fields)

    def select(self) -> SelectedGames:
        """Return the games that converting every file into a new dataset would keep. Nothing is written."""
        return select_games(self._request, find_sources(self._input_paths))

    def _find_source(self, name: str | None) -> Source:
        """Return the input of this name, else the one that `first_pgn_to_analyze` names, else the first."""
        sources = find_sources(self._input_paths)
        name = name or self._first_pgn
        for source in sources:
            if name is None or name in (source.name, Path(source.name).name):
                return source
        raise unknown_name("PGN file", str(name), [Path(source.name).name for source in sources])
