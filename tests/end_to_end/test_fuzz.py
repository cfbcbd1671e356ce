"""Damaged input is refused or read as something sound. The slow tier repeats this with bounds checks."""

import copy
import io
import json
import os
import shutil
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import chess
import numpy as np
import onnx
import pytest

from crazyengine.convolutional.constant import ConstantEvaluator
from crazyengine.inference import Network
from crazyengine.kinds import find_layout
from crazyengine.rules.boards import move_to_chess, parse_fen, position_from_board
from crazyengine.rules.perft import perft
from crazyengine.rules.variants import VARIANTS
from crazyengine.search.forest import Forest
from DeepCrazyhouse import InputError
from DeepCrazyhouse.data.loader.batches import BatchMaker
from DeepCrazyhouse.data.pgn.chunks import Chunk
from DeepCrazyhouse.data.pgn.filters import Filters
from DeepCrazyhouse.data.pgn.reader import read_chunk
from DeepCrazyhouse.data.samples import samples_of
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.data.store.dump import dump_dataset, game_texts
from DeepCrazyhouse.data.store.part_reader import read_games
from DeepCrazyhouse.data.store.parts import PartWriter
from DeepCrazyhouse.export.exporter import export_model
from DeepCrazyhouse.nets.model_files import describe_model
from DeepCrazyhouse.training.evaluation import evaluate_model
from driving import STORED
from fuzzing import Trials, mutated, rounds
from random_games import KINDS, OTHER_KINDS, random_game, to_pgn

PGN_WORDS = [*(bytes([c]) for c in b'{}()[]"\\;%@=-\n\r 18ahNK$*\0'), b"\xe2\x99", b"O-O", b"K@", b"=K", b"{[%eval #"]
NUMBERS = [b"0", b"-1", b"1", b"7", b"99999999999", b"1e9", b"null", b"[]", b'""', b'"<f4"']


def make_batches(samples, variant):
    layout = find_layout(None, variant)
    for batch in BatchMaker(layout, layout.policy()).in_order(samples):
        assert 0 <= batch.policy_indices.min() <= batch.policy_indices.max() < layout.policy().size


def test_pgn():
    games = [to_pgn(random_game(kind, 0, plies=30)).encode() for kind in KINDS + OTHER_KINDS]
    games.append(b'[Event "a"]\n1. e4 {[%eval 0.3]} (1. d4 $1 (1. c4)) e5 ; so\n2. Nf3 1/2-1/2\n')
    kept = []
    filters = Filters(keep_unfinished=True)
    for rng in rounds(300):
        text = mutated(rng, b"".join(rng.sample(games, 2)), PGN_WORDS)
        found = read_chunk(Chunk(text, at_end=rng.random() < 0.5), "all", filters).games
        for setup, moves in zip(found.setup_ids, found.move_lists(), strict=True):
            board = found.setups[setup].board()
            for move in (move_to_chess(move, board.chess960) for move in moves.tolist()):
                assert board.is_legal(move), text
                board.push(move)
        if len(found):
            make_batches(samples_of(found), "all")
            assert len(list(game_texts(found))) == len(found)
        kept.append(len(found))
    assert {0, 1, 2} <= set(kept)


@pytest.mark.parametrize(("start", "pattern"), [(b"", b"O-"), (b"", b"0-"), (b"1. e4 (", b"1"), (b"{", b'\n[a "')])
def test_no_pattern_makes_the_scanner_quadratic(start, pattern):
    def seconds(count):
        began = time.thread_time()
        assert not len(read_chunk(Chunk(start + pattern * count, at_end=True), "chess", Filters()).games)
        return time.thread_time() - began

    seconds(1)
    assert seconds(100_000) < 1  # a millisecond if it is linear, and many seconds if not


def crowded_fen(rng):
    pieces = rng.choice(["PNBRQpnbrq", "Qq", "Q", "Pp", "RBr"])
    share = rng.choice([0.05, 0.3, 0.9])
    board = chess.BaseBoard(None)
    for square in chess.SQUARES:
        symbol = rng.choice(pieces)
        if rng.random() < share and not (symbol in "Pp" and square // 8 in (0, 7)):
            board.set_piece_at(square, chess.Piece.from_symbol(symbol))
    for king in rng.choice(["Kk", "Kk", "Kk", "k", "KKk", ""]):
        board.set_piece_at(rng.choice([*range(8), *chess.SQUARES]), chess.Piece.from_symbol(king))
    pocket = rng.choice(["", "", "[PNBRQpnbrq]", f"[{'Q' * 60}]"])
    rights = rng.choice(["-", "KQkq", "AHah", "BCDEF"])
    en_passant = rng.choice(["-", "-", "e3", "d6", "a1"])
    return f"{board.board_fen()}{pocket} {rng.choice('wb')} {rights} {en_passant} {rng.choice([0, 99, 10**9])} 1"


def test_fen():
    trials = Trials()
    forest = Forest(ConstantEvaluator(find_layout(None, "all")), memory=0)
    for rng in rounds(400):
        variant = rng.choice([*VARIANTS.values()])
        usual = mutated(rng, variant.board_class.starting_fen.encode(), [b"~", b"/", b"8", b"K", b"[", b"+1+1", b" "])
        fen = crowded_fen(rng) if rng.random() < 0.8 else usual.decode("latin-1")
        with trials.trial():
            board = parse_fen(fen, variant)
            position = position_from_board(board)
            perft(position, 2)
            forest.set_game(0, position, [])
            forest.begin(0, 20)
            forest.run()
            for line in forest.lines(0):
                assert board.is_legal(move_to_chess(line.moves[0], board.chess960)), (variant.name, fen)
    trials.check()


def test_uci(run):
    mate_by_drop = b"position fen 6rk/6pp/8/8/8/8/8/4K3[N] w - - 0 1"
    crazyhouse = b"setoption name UCI_Variant value crazyhouse"
    small_hash = b"setoption name Hash value 1"
    lines = [
        b"uci",
        b"ucinewgame",
        b"stop",
        b"ponderhit",
        b"go nodes 9 searchmoves e2e4 d2d4",
        b"go perft 1",
        b"go wtime 1 btime 1 winc 0 movestogo 1",
        b"go ponder movetime 1",
        b"go mate 1",
        b"go depth 2",
        b"position startpos moves e2e4 d7d5 e4d5 d8d5 P@e4",
        mate_by_drop,
        small_hash,
        b"setoption name MultiPV value 3",
        b"setoption name Batch Size value 2",
        crazyhouse,
        b"setoption name UCI_Chess960 value true",
    ]
    words = [*NUMBERS, b" ", b" moves ", b"\xff", b"\0", b"0000", b" infinite "]
    script = [mutated(rng, line, words) if rng.random() < 0.7 else line for rng in rounds(20) for line in lines]
    ending = [crazyhouse, small_hash, mate_by_drop, b"go nodes 9"]
    text = b"\nstop\n".join([*script, b""]) + b"\n".join(ending)
    command = [sys.executable, "-m", "crazyengine.uci", "--model", run]
    done = subprocess.run(command, input=text, capture_output=True, timeout=900, check=True)
    assert (done.stdout.splitlines()[-1], done.stderr) == (b"bestmove N@f7", b"")
    assert b"Error: " not in done.stdout  # The engine reports an unexpected exception like this.


def test_the_arrays_of_a_part(tmp_path):
    """Another program might write any arrays into a part, under a name that is no checksum."""
    trials = Trials()
    source = next(STORED.glob("rl/games/train/*.zip"))
    original = read_games(source, "crazyhouse", with_tags=True)
    for rng in rounds(150):
        games = copy.copy(original)
        name = rng.choice([name for name, values in vars(games).items() if isinstance(values, np.ndarray)])
        values = getattr(games, name)
        raw = mutated(rng, values.tobytes(), [b"\xff\xff", b"\0\0", b"\xff\x7f"]).ljust(rng.choice([0, values.nbytes]))
        vars(games)[name] = np.frombuffer(raw, values.dtype, min(len(raw), values.nbytes) // values.itemsize)
        (tmp_path / "part.zip").write_bytes(PartWriter(games, {}).to_bytes())
        with trials.trial():
            make_batches(samples_of(read_games(tmp_path / "part.zip", "crazyhouse", with_tags=True)), "crazyhouse")
    trials.check()


def with_a_damaged_member(rng, content):
    """Return a zip with one member damaged, whose checksums still hold."""
    result = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(result, "w") as new:
        victim = rng.choice([name for name in old.namelist() if not name.startswith(("param", "stat", "tag"))])
        for name in old.namelist():
            new.writestr(name, damaged(rng, old.read(name)) if name == victim else old.read(name))
    return result.getvalue()


def json_entries(tree):
    """Yield every list or dict in a JSON value once for each of its keys, with that key."""
    if not isinstance(tree, dict | list):
        return
    for key in tree if isinstance(tree, dict) else range(len(tree)):
        yield tree, key
        yield from json_entries(tree[key])


def damaged(rng, content):
    """JSON mostly stays JSON, with one value replaced."""
    if content[:1] != b"{" or rng.random() < 0.2:
        return mutated(rng, content)
    tree = json.loads(content)
    container, key = rng.choice([*json_entries(tree)])
    container[key] = json.loads(rng.choice(NUMBERS))
    return json.dumps(tree).encode()


@pytest.mark.parametrize("kind", ["games", "planes", "rec", "foreign"])
def test_datasets(kind, tmp_path):
    trials = Trials()
    folder = shutil.copytree(STORED / kind.replace("foreign", "planes"), tmp_path / "data")
    if kind == "foreign":
        (folder / "dataset.json").unlink()
        shutil.rmtree(folder / "skipped")
        next(folder.rglob("*.zip")).rename(folder / "train/part.zip")
    files = {path: path.read_bytes() for path in sorted(folder.rglob("*.*")) if path.suffix != ".txt"}
    for rng in rounds(40):
        path, content = rng.choice([*files.items()])
        damage = with_a_damaged_member if kind == "foreign" else damaged
        path.write_bytes(damage(rng, content))
        with trials.trial():
            dataset = Dataset(folder)
            dataset.describe()
            make_batches(dataset.sample_positions(dataset.first_split("train"), 100), dataset.variant)
            if not dataset.positions_only:
                list(dump_dataset(dataset))
        path.write_bytes(content)
    trials.check()


@pytest.mark.parametrize("codec", ["pickle", "base64"])
def test_a_part_may_use_only_known_compressors(codec, tmp_path):
    with zipfile.ZipFile(next(STORED.glob("games/train/*.zip"))) as old, zipfile.ZipFile(tmp_path / "a", "w") as new:
        for name in old.namelist():
            content = old.read(name)
            if name == "moves/.zarray":
                content = json.dumps(json.loads(content) | {"compressor": {"id": codec}})
            new.writestr(name, content)
    with pytest.raises(InputError, match=r"damaged.*(pickle|moves is packed by other means)"):
        read_games(tmp_path / "a", "chess")


def with_a_changed_graph(rng, content):
    model = onnx.load_model_from_string(content)
    graph = model.graph
    node = rng.choice(graph.node)
    match rng.randrange(7):
        case 0:
            rng.choice(model.metadata_props).value = rng.choice([*map(bytes.decode, NUMBERS), "chess-v1", "atomic"])
        case 1:
            del model.metadata_props[rng.choice([slice(None), rng.randrange(len(model.metadata_props))])]
        case 2:
            rng.choice(rng.choice([*graph.input, *graph.output]).type.tensor_type.shape.dim).dim_value = 5
        case 3:
            del graph.output[rng.randrange(len(graph.output))]
        case 4:
            node.input[0] = rng.choice(graph.node).output[0]
        case 5:
            tensor = rng.choice(graph.initializer)
            tensor.raw_data = rng.choice([b"\xff", b"\x7f", b"\0"]) * len(tensor.raw_data)
        case _:
            return mutated(rng, content)
    return model.SerializeToString()


@pytest.mark.parametrize("name", ["model.onnx", "model-int8.onnx"])
def test_onnx_models(name, tmp_path):
    trials = Trials()
    path = tmp_path / name
    for rng in rounds(50):
        path.write_bytes(with_a_changed_graph(rng, (STORED / "run" / name).read_bytes()))
        with trials.trial():
            describe_model(path)
            evaluate_model(path, STORED / "games", threads=1)
        with trials.trial():
            network = Network(path, 1)
            forest = Forest(network, memory=0)
            forest.set_game(0, position_from_board(VARIANTS[network.layout.variant].board_class()), [])
            forest.begin(0, 5)
            forest.run()
    trials.check()


def test_mxnet_models(mx, tmp_path):
    trials = Trials()
    files = export_model(STORED / "run", tmp_path / "net", format="mxnet")["files"]
    contents = {path: path.read_bytes() for path in map(Path, files)}
    for rng in rounds(50):
        path, content = rng.choice([*contents.items()])
        path.write_bytes(damaged(rng, content))
        with trials.trial():
            evaluate_model(files[1], STORED / "games", threads=1)
        path.write_bytes(content)
    trials.check()


@pytest.mark.slow
def test_more_rounds_with_bounds_checks():
    checked = os.environ | {"NUMBA_BOUNDSCHECK": "1", "DEEPCRAZYHOUSE_FUZZ": "10"}
    subprocess.run([sys.executable, "-m", "pytest", "-q", "-m", "not slow", __file__], env=checked, check=True)
