"""The engine's state, and the commands that use it. They all run on one thread, one after another."""

import dataclasses
import re
from collections.abc import Callable, Mapping
from pathlib import Path

from crazyengine.cores import usable_cores
from crazyengine.errors import InputError, WorkFailedError, unknown_name
from crazyengine.evaluation.loading import open_network
from crazyengine.jit import interpret
from crazyengine.model_paths import bundled_network
from crazyengine.rules.boards import move_from_chess, parse_fen, parse_move, position_from_board
from crazyengine.rules.perft import perft, perft_by_subtree
from crazyengine.rules.variants import VARIANTS, covers, playable_variants
from crazyengine.search.clock import SearchControl, SearchLimits, think
from crazyengine.search.forest import Evaluator, Forest
from crazyengine.search.settings import TUNABLES, SearchSettings, settings_of_model, with_constants
from crazyengine.uci.bench import bench
from crazyengine.uci.compilation import Compilation
from crazyengine.uci.go import GoCommand
from crazyengine.uci.info import SearchReporter
from crazyengine.uci.memory import allocate_forest
from crazyengine.uci.options import CONSTANT_OF_OPTION, MODELS_OWN, ModelImporter, Option

_SETOPTION = re.compile(r"name\s+(?P<name>.+?)(?:\s+value\b\s*(?P<value>.*))?")
_POSITION = re.compile(r"(?:startpos|fen\s+(?P<fen>.+?))(?:\s+moves\b(?P<moves>.*))?")

_VARIANTS_THAT_XBOARD_LACKS = ("kingofthehill", "antichess", "horde", "racingkings")

_MAX_PERFT_DEPTH = 32
_LEAVES_OF_A_LONG_PERFT = 5e9  # Counting them takes about half a minute.

# Interpreted kernels take the compiler's time, so their search is kept short.
_INTERPRETED_SIMULATIONS = 8
_MOST_SECONDS_OF_CLOCK_WHILE_COMPILING = 3.0


class Session:
    """The options, the model, the position and the search tree. A command that cannot be used raises InputError."""

    def __init__(
        self,
        options: Mapping[str, Option],
        send: Callable[..., None],
        import_model: ModelImporter | None,
        variant_is_chosen: bool,
    ) -> None:
        self._options = options
        self._send = send
        self._import_model = import_model
        self._values = {option.name: option.default for option in options.values()}
        self._variant_is_chosen = variant_is_chosen  # By --variant or by the GUI.
        self._position_has_pockets = False
        self._constants: dict[str, float] = {}  # Those that overrule the model's.
        self._compilation = Compilation(send)
        self._network: Evaluator | None = None
        self._why_no_network = "No model is loaded."
        self._forest: Forest | None = None
        self._interpreted_forest: Forest | None = None
        self._set_position(None, [])

    def start(self) -> None:
        self._load_model()

    def prepare_search(self) -> None:
        if self._network:
            self._compilation.begin(self._network)

    # The commands

    def setoption(self, arguments: str) -> None:
        match = _SETOPTION.fullmatch(arguments)
        if not match:
            raise InputError("Write: setoption name NAME value VALUE")
        option = self._options.get(" ".join(match["name"].lower().split()))
        if option is None:
            raise unknown_name("option", match["name"], self._options)
        value = option.parse(match["value"] or "")
        if option.name in CONSTANT_OF_OPTION:
            self._set_constant(option.name, str(value))
        variant_before = self._variant
        has_changed = self._values[option.name] != value
        self._values[option.name] = value

        # A model is loaded again even under the same name, since training may have replaced its file.
        if option.name == "Model" or (option.name in ("Threads", "Layout") and has_changed):
            self._load_model()
        elif option.name in ("Hash", "Batch Size", *CONSTANT_OF_OPTION) and has_changed:
            self._forest = None
        elif option.name == "UCI_Variant":
            self._variant_is_chosen = True
            if self._variant != variant_before:
                self._set_position(None, [])
            if self._variant in _VARIANTS_THAT_XBOARD_LACKS:
                # From this line, uci2wb tells xboard how to set the board up.
                start_fen = VARIANTS[self._variant].board_class.starting_fen
                self._send(f"info string variant {self._variant} startpos {start_fen}")
            if has_changed and not self._values["Model"]:
                self._load_model()
            if self._network:
                # This tells the user at once if the model does not play the variant.
                self._fitting_network()

    def isready(self, _: str) -> None:
        try:
            self.prepare_search()
        finally:
            self._send("readyok")

    def ucinewgame(self, _: str) -> None:
        if self._forest:
            self._forest.clear()

    def position(self, arguments: str) -> None:
        match = _POSITION.fullmatch(arguments)
        if not match:
            raise InputError("Write: position startpos|fen FEN [moves MOVE...]")
        placement = (match["fen"] or "").partition(" ")[0]
        self._position_has_pockets = placement.count("/") == 8 or "[" in arguments or "@" in arguments
        self._set_position(match["fen"], (match["moves"] or "").split())

    def bench(self, _: str) -> None:
        network = self._fitting_network()
        self._compilation.begin(network)
        self._compilation.wait(SearchControl())
        self._send(*bench(network))

    def perft(self, depth: int, control: SearchControl) -> None:
        if not 0 <= depth <= _MAX_PERFT_DEPTH:
            raise InputError(f"The depth of perft is from 0 to {_MAX_PERFT_DEPTH}.")
        if depth == 0:
            self._send("", "Nodes searched: 1")
            return
        branching_factor = perft(position_from_board(self._board), 4) ** (1 / 4)
        is_long = branching_factor**depth > _LEAVES_OF_A_LONG_PERFT
        total = 0
        for move in self._board.legal_moves:
            board = self._board.copy(stack=False)
            board.push(move)
            # The first subtree is always counted, so that a shallow perft is answered even after `stop`.
            counts = perft_by_subtree(position_from_board(board), depth - 1)
            nodes = next(counts, 0)
            for count in counts:
                if control.stopped or (control.abandoned and is_long):
                    raise InputError("perft was stopped.")
                nodes += count
            total += nodes
            self._send(f"{move.uci()}: {nodes}")
        self._send("", f"Nodes searched: {total}")

    def search(self, go: GoCommand, control: SearchControl) -> str:
        """Search the position, sending `info` on the way, and return what follows `bestmove`."""
        board = self._board
        if not any(board.legal_moves):
            outcome = board.outcome()
            has_winner = outcome is not None and outcome.winner is not None
            self._send("info depth 0 score mate 0" if has_winner else "info depth 0 score cp 0")
            return "0000"

        try:
            network = self._fitting_network()
        except InputError as error:
            self._send(f"info string {error}")
            # A GUI shows this as the illegal move that has ended the game, even if it hides every `info string`.
            return f"model-does-not-play-{self._variant}" if self._network else "model-not-loaded"

        limits = go.limits(white_to_move=board.turn)
        searchmoves = self._legal_among(go.searchmoves)
        self._compilation.begin(network)
        if not self._compilation.is_done:
            answer = self._search_while_compiling(network, limits, searchmoves, control)
            if answer:
                return answer
        return self._search_in(self._ready_forest(network), limits, searchmoves, control)

    # The search

    @property
    def _overhead(self) -> float:
        return int(self._values["Move Overhead"]) / 1000

    def _search_in(self, forest: Forest, limits: SearchLimits, searchmoves: list[int], control: SearchControl) -> str:
        multipv = int(self._values["MultiPV"])
        forest.set_game(0, self._start, self._moves)
        forest.begin(0, limits.simulations, only=searchmoves, thorough=multipv > 1, multipv=multipv)

        reporter = SearchReporter(forest, self._board.chess960, multipv, show_wdl=bool(self._values["UCI_ShowWDL"]))
        think(forest, limits, control, self._overhead, on_progress=lambda: self._send(*reporter.info_if_due()))
        if control.abandoned and control.stopped:
            self._send("info string The input has ended, so the search was cut short.")
        self._send(*reporter.info())
        return reporter.best_move()

    def _search_while_compiling(
        self, network: Evaluator, limits: SearchLimits, searchmoves: list[int], control: SearchControl
    ) -> str | None:
        """Find a move with interpreted kernels, and spend the rest of the time on waiting for the compiler.

        Returns None if the compiler has finished in time, so that the full search can answer.
        """
        is_timed = limits.clock is not None or limits.move_time is not None
        if limits.simulations is not None and not is_timed:
            self._compilation.wait(control)
        if self._compilation.is_done:
            return None

        self._send("info string The search is still being compiled, so this is a quick guess.")
        if self._interpreted_forest is None:
            self._interpreted_forest = Forest(network, memory=0, leaves=1, load_kernel=interpret)
        nodes = min(limits.nodes or _INTERPRETED_SIMULATIONS, _INTERPRETED_SIMULATIONS)
        quick_limits = dataclasses.replace(limits, nodes=nodes)
        answer = self._search_in(self._interpreted_forest, quick_limits, searchmoves, control)

        seconds = limits.seconds(self._overhead)
        if limits.clock is not None:
            seconds = min(seconds, _MOST_SECONDS_OF_CLOCK_WHILE_COMPILING)
        self._compilation.wait(control, seconds)
        return None if self._compilation.is_done else answer

    # The position

    @property
    def _variant(self) -> str:
        """The value of UCI_Variant. Until the user has chosen one, the model has a say."""
        variant = str(self._values["UCI_Variant"])
        if self._variant_is_chosen or not self._network:
            return variant
        if not covers(self._network.layout.variant, variant):
            return self._network.layout.variant
        # Cute Chess names no variant for chess, and python-chess names none that is the option's default. Only the
        # position tells these two apart.
        plays_chess = covers(self._network.layout.variant, "chess")
        if variant == "crazyhouse" and plays_chess and not self._position_has_pockets:
            return "chess"
        return variant

    def _set_position(self, fen: str | None, moves: list[str]) -> None:
        """A bad FEN changes nothing. After an illegal move, the position is the one before that move."""
        variant = VARIANTS[self._variant]
        self._board = parse_fen(fen or variant.board_class.starting_fen, variant, bool(self._values["UCI_Chess960"]))
        self._start = position_from_board(self._board)
        self._moves: list[int] = []
        for text in moves:
            move = parse_move(self._board, text)
            self._moves.append(move_from_chess(move, self._board))
            self._board.push(move)

    def _legal_among(self, texts: list[str]) -> list[int]:
        """The legal ones among some moves. The GUI is told of the others."""
        moves = []
        for text in texts:
            try:
                moves.append(move_from_chess(parse_move(self._board, text), self._board))
            except InputError as error:
                self._send(f"info string {error}")
        return moves

    # The model and the tree

    def _set_constant(self, option_name: str, text: str) -> None:
        name = CONSTANT_OF_OPTION[option_name]
        if text.lower() in (MODELS_OWN, ""):
            self._constants.pop(name, None)
            return
        try:
            with_constants(SearchSettings(), {name: float(text)})
        except ValueError:
            lowest, highest, _ = TUNABLES[name]
            raise InputError(
                f"{option_name} is {MODELS_OWN} or a number from {lowest:g} to {highest:g}, not {text!r}."
            ) from None
        self._constants[name] = float(text)

    @property
    def _threads(self) -> int:
        return min(int(self._values["Threads"]), usable_cores())

    def _read_model(self) -> Evaluator:
        path = Path(str(self._values["Model"] or bundled_network(str(self._values["UCI_Variant"])))).expanduser()
        try:
            network = open_network(path, self._threads, gpu=True)
        except WorkFailedError:
            raise
        except InputError:
            # The file may be another tool's model.
            if not self._import_model:
                raise
            layout = str(self._values["Layout"]) or None
            network = open_network(self._import_model(path, layout), self._threads, gpu=True)
        # These raise for xiangqi, and for damaged search constants.
        playable_variants(network.layout.variant)
        settings_of_model(network)
        return network

    def _load_model(self) -> None:
        variant_before = self._variant
        self._network = None
        self._forest = None
        self._interpreted_forest = None
        try:
            self._network = self._read_model()
        except (InputError, OSError) as error:
            self._why_no_network = f"The model is not loaded: {error}"
            raise InputError(self._why_no_network) from error
        if self._variant != variant_before:
            self._set_position(None, [])

    def _fitting_network(self) -> Evaluator:
        """Raises InputError unless a model plays the variant."""
        if self._network is None:
            raise InputError(self._why_no_network)
        if not covers(self._network.layout.variant, self._variant):
            raise InputError(f"The model plays {self._network.layout.variant}, but UCI_Variant is {self._variant}.")
        return self._network

    def _ready_forest(self, network: Evaluator) -> Forest:
        """The forest, which is made when it is first needed."""
        if self._forest is None:
            wanted = int(self._values["Hash"])
            settings = with_constants(settings_of_model(network), self._constants)
            leaves = int(self._values["Batch Size"])
            self._forest, megabytes = allocate_forest(network, wanted, leaves, settings, self._threads)
            if megabytes < wanted:
                self._send(f"info string This machine has no room for a Hash of {wanted} MiB. Using {megabytes} MiB.")
        return self._forest
