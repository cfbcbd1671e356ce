"""`Engine`, which plays and analyses for programs, UCI and the web page."""

import contextlib
import functools
import logging
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from importlib import metadata
from pathlib import Path
from typing import Any, Self, overload

import chess.engine
import numpy as np

from crazyengine.cores import usable_cores
from crazyengine.errors import InputError, unknown_name
from crazyengine.interfaces import Evaluator
from crazyengine.model_paths import START_VARIANT, short_name
from crazyengine.player.analysis import Analysis, Reporter, played
from crazyengine.player.book import draw_book_move
from crazyengine.player.evaluations import Evaluation, evaluations_of
from crazyengine.player.game import GameFollower
from crazyengine.player.levels import plain_style_of_level, style_of_level, style_of_skill
from crazyengine.player.networks import Networks
from crazyengine.player.options import FULL_STRENGTH, MODELS_OWN, ModelImporter, Option, OptionValue, engine_options
from crazyengine.player.persons import Person
from crazyengine.player.reports import MoveInfo, info_of_ended_game
from crazyengine.player.searcher import MEBIBYTE, SearchRequest, TreeSetup, with_node_cap
from crazyengine.player.styles import Style, style_of_model
from crazyengine.player.tablebases import Tablebases
from crazyengine.player.warm_up import WarmingSearcher
from crazyengine.rules.boards import parse_fen
from crazyengine.rules.ini.sections import Section, built_in_names, read_sections
from crazyengine.rules.lookup import find_variant, known_variant, variant_of_section
from crazyengine.rules.validation import validate_board
from crazyengine.rules.variants import ALL_VARIANTS, Variant, is_designed, variant_of
from crazyengine.search.clock import SearchControl, SearchLimits
from crazyengine.search.settings import settings_of_model, with_constants
from crazyengine.tunables import TUNABLES, SearchSettings

_log = logging.getLogger("crazyengine")

_NODES_FOR_A_BOOK_MOVE = 200  # They give it a score and a line.


class EngineInputError(InputError, chess.engine.EngineError):
    """An option or a request cannot be used. Code that was written for python-chess catches this too."""


@contextlib.contextmanager
def _as_engine_error() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise EngineInputError(str(error)) from error


def _as_in_python_chess(option: Option) -> chess.engine.Option:
    lowest, highest = (int(option.minimum), int(option.maximum)) if option.type == "spin" else (None, None)
    return chess.engine.Option(option.name, option.type, option.default, lowest, highest, var=list(option.choices))


def _limits_of(limit: chess.engine.Limit, turn: chess.Color) -> SearchLimits:
    clocks = (limit.white_clock, limit.black_clock) if turn else (limit.black_clock, limit.white_clock)
    return SearchLimits(
        nodes=limit.nodes,
        depth=limit.depth,
        mate=limit.mate,
        move_time=limit.time,
        # The opponent's clock is a better guide than none.
        clock=next((clock for clock in clocks if clock is not None), None),
        increment=(limit.white_inc if turn else limit.black_inc) or 0.0,
        moves_to_go=limit.remaining_moves or None,
    )


class Engine:
    """Plays and analyses in this process, with the methods of `chess.engine.SimpleEngine`.

    `model` is a model's name or a loaded network. Without one, each board gets the bundled network for its variant.
    `settings` replace the model's search constants. `notify` gets a sentence when the user should know something, and
    `import_model` converts another tool's model. The first search on a machine waits for the compiler, unless a quick
    guess is wanted. Calls from several threads take turns.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | Evaluator | None = None,
        *,
        settings: SearchSettings | None = None,
        notify: Callable[[str], None] = _log.info,
        import_model: ModelImporter | None = None,
        guesses_while_compiling: bool = False,
    ) -> None:
        self.id = {"name": f"DeepCrazyhouse {metadata.version('DeepCrazyhouse')}"}
        self.networks = Networks(import_model)
        self._options = engine_options("", "", START_VARIANT)
        self.options: Mapping[str, chess.engine.Option] = chess.engine.UciOptionMap(
            (option.name, _as_in_python_chess(option)) for option in self._options.values()
        )
        self.values = {option.name: option.default for option in self._options.values()}
        self._sections: Mapping[str, Section] = {}  # Those of VariantPath.
        self._settings = settings
        self._notify = notify
        self._searcher = WarmingSearcher(notify, guesses=guesses_while_compiling)
        self._tablebases = Tablebases("", notify)
        self._follower = GameFollower()
        self._rng = np.random.default_rng()
        self._lock = threading.RLock()
        self._game: object = None
        self._analysis: Analysis | None = None
        if isinstance(model, str | os.PathLike):
            self.configure({"Model": os.fspath(model)})
        elif model is not None:
            self.networks.use(model)

    # The methods of SimpleEngine. `info`, `ponder`, `draw_offered` and `opponent` are accepted, and change nothing.

    def configure(self, options: Mapping[str, object]) -> None:
        """Set UCI options. A value of None sets an option back to its default."""
        with self._command():
            for name, value in options.items():
                self._set_option(name, value)

    def play(
        self,
        board: chess.Board,
        limit: chess.engine.Limit,
        *,
        game: object = None,
        info: chess.engine.Info = chess.engine.INFO_NONE,
        ponder: bool = False,
        draw_offered: bool = False,
        root_moves: Iterable[chess.Move] | None = None,
        options: Mapping[str, object] | None = None,
        opponent: chess.engine.Opponent | None = None,
    ) -> chess.engine.PlayResult:
        """The move to play, at the level and with the variety that the options or the model ask for."""
        with self._command(), self._for_one_search(game, options):
            infos = self.search(board, _limits_of(limit, board.turn), root_moves=root_moves, plays=True)
        return played(infos[0])

    @overload
    def analyse(
        self, board: chess.Board, limit: chess.engine.Limit, *, multipv: None = None, **more: Any
    ) -> MoveInfo: ...

    @overload
    def analyse(
        self, board: chess.Board, limit: chess.engine.Limit, *, multipv: int, **more: Any
    ) -> list[MoveInfo]: ...

    def analyse(
        self, board: chess.Board, limit: chess.engine.Limit, *, multipv: int | None = None, **more: Any
    ) -> MoveInfo | list[MoveInfo]:
        """Search at full strength. With `multipv` the result is a list. `more` are the keywords of `analysis`."""
        with self._command():
            infos = self._analyse(board, limit, SearchControl(), lambda _: None, multipv=multipv, **more)
        return infos[0] if multipv is None else infos

    def analysis(
        self,
        board: chess.Board,
        limit: chess.engine.Limit | None = None,
        *,
        multipv: int | None = None,
        game: object = None,
        info: chess.engine.Info = chess.engine.INFO_ALL,
        root_moves: Iterable[chess.Move] | None = None,
        options: Mapping[str, object] | None = None,
    ) -> Analysis:
        """Start a search in the background. It runs until its limit, until it is stopped, or until the next call."""
        limit = limit or chess.engine.Limit()
        control = SearchControl()
        keywords: dict[str, Any] = {"multipv": multipv, "game": game, "root_moves": root_moves, "options": options}
        search = functools.partial(self._analyse, board.copy(), limit, control, **keywords)
        with self._command():
            self._network_for(board)  # This raises now, and not when the result is read.
            self._analysis = Analysis(search, control)
            return self._analysis

    def ping(self) -> None:
        """Stop an analysis, as every call does."""
        with self._command():
            pass

    def close(self) -> None:
        with self._command():
            self._searcher.free_memory()

    quit = close

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    # What SimpleEngine lacks

    @overload
    def evaluate(self, boards: chess.Board) -> Evaluation: ...

    @overload
    def evaluate(self, boards: Sequence[chess.Board]) -> list[Evaluation]: ...

    def evaluate(self, boards: chess.Board | Sequence[chess.Board]) -> Evaluation | list[Evaluation]:
        """What the network alone thinks of a board, or of each of a list."""
        if isinstance(boards, chess.Board):
            return self.evaluate([boards])[0]
        evaluations: dict[int, Evaluation] = {}
        with self._command():
            networks = [self._network_for(board) for board in boards]
            for network in dict.fromkeys(networks):
                rows = [row for row in range(len(boards)) if networks[row] is network]
                evaluations.update(zip(rows, evaluations_of(network, [boards[row] for row in rows]), strict=True))
        return [evaluations[row] for row in range(len(boards))]

    def visited_moves(self, board: chess.Board, limit: chess.engine.Limit) -> list[MoveInfo]:
        """Every move that a plain search has visited, the best first. Unlike `multipv`, this gives none more visits."""
        with self._command():
            infos = self.search(board, _limits_of(limit, board.turn), plays=False)
            return self._searcher.visited_moves() if "pv" in infos[0] else infos

    @property
    def is_compiling(self) -> bool:
        return not self._searcher.compilation.is_done

    def new_game(self) -> None:
        """Forget the tree and the cache."""
        self._searcher.clear()

    def board(self, fen: str | None = None) -> chess.Board:
        """Return a board of the model's variant, or else of UCI_Variant. Without a FEN it has the start position."""
        model = self.networks.model
        has_one_variant = model and model.layout.variant != ALL_VARIANTS
        variant = find_variant(model.layout.variant if model and has_one_variant else str(self.values["UCI_Variant"]))
        return parse_fen(fen or variant.board_class.starting_fen, variant, bool(self.values["UCI_Chess960"]))

    def prepare(self, variant: str, wait: bool = False) -> Evaluator:
        """Load the network for a variant, and begin to compile its search."""
        network = self.networks.for_variant(variant)
        self._searcher.compilation.begin(*self._tree_setup(network, self._style(network, variant)).networks)
        if wait:
            self._searcher.compilation.wait(SearchControl())
        return network

    def search(
        self,
        board: chess.Board,
        limits: SearchLimits,
        control: SearchControl | None = None,
        *,
        plays: bool,
        root_moves: Iterable[chess.Move] | None = None,
        multipv: int = 1,
        on_report: Reporter = lambda _: None,
    ) -> list[MoveInfo]:
        """Search a board and return its lines. The caller may steer it through `control`, and must use one thread.

        If the search `plays`, the level and the temperature apply. The result's first line has the move to play.
        """
        control = control or SearchControl()
        if not any(board.legal_moves):
            infos = [info_of_ended_game(board)]
            on_report(infos)
            return infos
        network = self._network_for(board)
        root_moves = list(root_moves or ())
        for move in root_moves:
            if not board.is_legal(move):
                raise InputError(f"The root move {move} is illegal in {board.fen()!r}.")
        if plays and limits.mate is None and (book_move := self._book_move(board, root_moves)):
            root_moves = [book_move]
            limits = with_node_cap(limits, _NODES_FOR_A_BOOK_MOVE)
        is_level = plays and self.values["UCI_LimitStrength"]
        request = SearchRequest(
            game=self._follower.follow(board),
            limits=limits,
            control=control,
            root_moves=root_moves,
            verdict=None if is_level else self._tablebases.verdict(board, root_moves),
            multipv=max(multipv, 1),
            style=self._style(network, variant_of(board).name) if plays else Style(),
            rng=self._rng,
            overhead=int(self.values["Move Overhead"]) / 1000,
            on_report=on_report,
        )
        return self._searcher.search(self._tree_setup(network, request.style), request)

    # The options

    @property
    def _threads(self) -> int:
        return min(int(self.values["Threads"]), usable_cores())

    def _set_option(self, name: str, given: object) -> None:
        option = self._options.get(" ".join(name.lower().split()))
        if option is None:
            raise unknown_name("option", name, self._options)
        if option.type == "spin" and isinstance(given, float) and given.is_integer():
            given = int(given)
        if given is None:
            value = option.default
        elif option.name == "UCI_Variant":
            value = self._variant_named(str(given)).name
        else:
            value = option.parse(str(given))
        if option.name == "VariantPath":
            self._sections = read_sections(Path(str(value)).expanduser()) if value else {}
        has_changed = self.values[option.name] != value
        self.values[option.name] = value

        # A model is loaded again even under the same name, since training may have replaced its file.
        changes_model = option.name in ("Threads", "Layout", "Device") and has_changed and self.values["Model"]
        if option.name == "Model" or changes_model:
            self._searcher.free_memory()
            gpu = self.values["Device"] == "auto"
            self.networks.load(str(self.values["Model"]), str(self.values["Layout"]), self._threads, gpu)
        elif option.name == "Seed":
            self._rng = np.random.default_rng(int(value) or None)
        elif option.name == "BookFile" and value:
            draw_book_move(str(value), chess.Board(), (), np.random.default_rng())  # A bad file raises now.
        elif option.name == "SyzygyPath":
            self._tablebases = Tablebases(str(value), self._notify)

    def _variant_named(self, name: str) -> Variant:
        """Return the variant of that name in VariantPath, or else the model's, or else a built-in one."""
        if name in self._sections and name not in built_in_names():
            return variant_of_section(name, self._sections)
        model = self.networks.model
        if model and is_designed(model.layout.variant) and short_name(model.layout.variant).lower() == name.lower():
            return find_variant(model.layout.variant)
        known = known_variant(name)
        if known is None:
            raise unknown_name("value of UCI_Variant", name, [*built_in_names(), *self._sections])
        return known

    def _tree_setup(self, network: Evaluator, style: Style) -> TreeSetup:
        chosen = {name: self.values[tunable.uci_name] for name, tunable in TUNABLES.items() if tunable.uci_name}
        constants = {constant: float(value) for constant, value in chosen.items() if value != MODELS_OWN}
        setup = TreeSetup(
            network=network,
            settings=self._settings,
            memory=int(self.values["Hash"]) * MEBIBYTE,
            leaves=int(self.values["Batch Size"]),
            threads=self._threads,
        ).for_style(style)
        return setup._replace(settings=with_constants(setup.settings or settings_of_model(setup.network), constants))

    def _style(self, network: Evaluator, variant: str) -> Style:
        """Return the way of playing. A level replaces the model's own, and the options for its parts overrule both."""
        style = style_of_model(network)
        if self.values["UCI_LimitStrength"]:
            style = self._style_of_level(variant, style.person)
        temperature = self.values["Temperature"]
        return style._replace(
            nodes=int(self.values["Nodes"]) or style.nodes,
            temperature=style.temperature if temperature == MODELS_OWN else float(temperature),
            cutoff_move=int(self.values["TempCutoffMove"]) or style.cutoff_move,
        )

    def _style_of_level(self, variant: str, person: Person | None) -> Style:
        """Return the style for UCI_Elo. A model that plays like a person keeps its natural moves and its openings."""
        elo = int(self.values["UCI_Elo"])
        if elo == FULL_STRENGTH:
            return Style()
        if person:
            return style_of_skill(person, elo)
        return plain_style_of_level(variant, elo) if self.networks.model else style_of_level(variant, elo)

    def _book_move(self, board: chess.Board, root_moves: Sequence[chess.Move]) -> chess.Move | None:
        """Return a move of the book, if that is in use. A bad book must not cost the game, so it is only reported."""
        if not self.values["OwnBook"]:
            return None
        try:
            return draw_book_move(str(self.values["BookFile"]), board, root_moves, self._rng)
        except InputError as error:
            self._notify(str(error))
            return None

    # What the calls share

    def _network_for(self, board: chess.Board) -> Evaluator:
        validate_board(board)
        return self.networks.for_variant(variant_of(board).name)

    @contextlib.contextmanager
    def _command(self) -> Iterator[None]:
        with self._lock:
            if self._analysis:
                self._analysis.stop()
                self._analysis = None
            with _as_engine_error():
                yield

    @contextlib.contextmanager
    def _for_one_search(self, game: object, options: Mapping[str, object] | None) -> Iterator[None]:
        if game != self._game:
            self._game = game
            self.new_game()
        values_before: dict[str, OptionValue] = dict(self.values)
        try:
            for name, value in (options or {}).items():
                self._set_option(name, value)
            yield
        finally:
            for name, value in values_before.items():
                if self.values[name] != value:
                    self._set_option(name, value)

    def _analyse(
        self,
        board: chess.Board,
        limit: chess.engine.Limit,
        control: SearchControl,
        report: Reporter,
        *,
        multipv: int | None = None,
        game: object = None,
        info: chess.engine.Info = chess.engine.INFO_ALL,
        root_moves: Iterable[chess.Move] | None = None,
        options: Mapping[str, object] | None = None,
    ) -> list[MoveInfo]:
        limits = _limits_of(limit, board.turn)
        with _as_engine_error(), self._for_one_search(game, options):
            return self.search(
                board, limits, control, plays=False, root_moves=root_moves, multipv=multipv or 1, on_report=report
            )
