"""New labels, against what the teacher says when it is asked directly."""

import math

import numpy as np
import pytest

from crazyengine.errors import WorkFailedError
from crazyengine.inference import Network
from crazyengine.interfaces import POLICY, VALUE
from crazyengine.rules.boards import move_to_chess
from DeepCrazyhouse import InputError, board_to_planes, policy_to_moves
from DeepCrazyhouse.data.samples import value_targets
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.teachers.labels import Teacher, play_game
from driving import convert, invoke, part_files, start, stored_games, uci_moves, wait_for
from outside_engines import GREEDY, engine
from processes import kill


@pytest.fixture(scope="module")
def few(pgn_file, tmp_path_factory):
    folder = tmp_path_factory.mktemp("few")
    convert(pgn_file, folder, dataset_type="auto", val_share=0.4, max_games=6)
    return folder


def labelled_nodes(folder):
    """Each stored position with moves to come: its node in python-chess's game, and its policy."""
    dataset = Dataset(folder)
    policies = []
    for games in map(dataset.games, dataset.parts()):
        bounds = np.cumsum(games.policy_lengths)[:-1]
        move_rows = np.split(games.policy_moves, bounds)
        weight_rows = np.split(games.policy_weights, bounds)
        for moves, weights in zip(move_rows, weight_rows, strict=True):
            policies.append(dict(zip(map(move_to_chess, moves.tolist()), weights.tolist(), strict=True)))
    nodes = [node.parent for game in stored_games(folder) for node in game.mainline()]
    return zip(nodes, policies, strict=True)


def tags_and_moves(folder):
    return {
        split: [(dict(game.headers), uci_moves(game)) for game in stored_games(folder, split)]
        for split in ("train", "val")
    }


def check_greedy_labels(folder):
    for node, policy in labelled_nodes(folder):
        board = node.board()
        weights = {move: math.exp(100 * board.is_capture(move) / 80) for move in policy}
        assert len(policy) == min(board.legal_moves.count(), 4)
        total = sum(weights.values())
        assert policy == pytest.approx({move: weight / total for move, weight in weights.items()}, abs=0.01)
        assert node.eval().pov(board.turn).score() == 100 * any(map(board.is_capture, board.legal_moves))


def test_distilled_labels_are_the_networks_outputs(run, few, tmp_path):
    result = invoke("distill", run, few, "-o", tmp_path, "--device", "cpu")
    assert (result["games"], result["new_games"]) == (6, 6)
    assert result["policy_loss"] == pytest.approx(invoke("evaluate", run, few)["policy_loss"], abs=1e-3)
    assert (tmp_path / "errors.png").read_bytes().startswith(b"\x89PNG")
    assert tags_and_moves(tmp_path) == tags_and_moves(few)
    network = Network((run / "model.onnx").read_bytes(), 1)
    dataset = Dataset(tmp_path)
    evals = np.concatenate([dataset.samples(part).evals for part in dataset.parts()])
    learnt = value_targets(0 * evals, evals, 0 * evals, q_value_ratio=1)
    for (node, policy), value in zip(labelled_nodes(tmp_path), learnt, strict=True):
        outputs = network(board_to_planes(node.board(), layout=network.layout.name)[None])
        moves, probabilities = policy_to_moves(node.board(), np.exp(outputs[POLICY][0] - outputs[POLICY].max()))
        assert [policy.get(move, 0) for move in moves] == pytest.approx(probabilities, abs=0.03)
        assert value == pytest.approx(outputs[VALUE].item(), abs=0.01)
    assert invoke("distill", run, few, "-o", tmp_path, "--device", "cpu")["new_games"] == 0
    with pytest.raises(InputError, match="labels from other settings"):
        invoke("distill", run / "network.onnx", few, "-o", tmp_path)


@pytest.mark.slow
def test_an_engine_relabels_games(few, tmp_path):
    assert invoke("teach", GREEDY, few, "-o", tmp_path, "--workers", 1)["new_games"] == 6
    assert tags_and_moves(tmp_path) == tags_and_moves(few)
    check_greedy_labels(tmp_path)


@pytest.mark.slow
def test_an_engine_makes_games_and_goes_on_with_new_ones(tmp_path):
    command = ["teach", GREEDY, "-o", tmp_path, "--variant", "crazyhouse"]
    assert invoke(*command, "--games", 2, "--workers", 2)["games"] == 2
    assert invoke(*command, "--games", 3, "--workers", 1)["new_games"] == 1
    games = stored_games(tmp_path)
    assert len(set(map(uci_moves, games))) == 3
    assert {(game.headers["White"], game.headers["Event"][:11]) for game in games} == {("Greedy", "Engine-made")}
    check_greedy_labels(tmp_path)


@pytest.mark.slow
def test_games_differ_even_without_multipv(tmp_path):
    invoke("teach", GREEDY, "-o", tmp_path, "--variant=crazyhouse", "--games=3", "--multipv=1", "--workers=1")
    assert len(set(map(uci_moves, stored_games(tmp_path)))) == 3


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("crash", "it ended or hung"),
        ("hang", "it ended or hung"),
        ("e2e5", "it gave no legal move"),
        ("(none)", "it gave no legal move"),
        ("0000", "it gave no legal move"),
    ],
)
def test_each_fault_of_an_engine_is_reported(fault, cause, monkeypatch):
    if fault == "hang":
        monkeypatch.setattr("DeepCrazyhouse.teachers.multipv_engine.search_timeout", lambda _: 0.2)
    with pytest.raises(WorkFailedError, match=cause):
        play_game(Teacher(engine=engine("faulty_engine.py", fault), variant="crazyhouse"), 0)


def test_an_engine_that_keeps_failing_is_named(few, tmp_path):
    with pytest.raises(InputError, match=r"faulty_engine.* failed in 'rnbqkbnr/"):
        invoke("teach", engine("faulty_engine.py", "crash"), few, "-o", tmp_path, "--workers", 1)


@pytest.mark.slow
def test_a_killed_teacher_leaves_no_engine_and_loses_nothing(data, tmp_path):
    command = ["teach", GREEDY, data, "--workers", 2, "-o"]
    process = start(*command, tmp_path / "a")
    wait_for(lambda: list(tmp_path.glob("a/*/*.zip"))[1:], process)
    kill(process)
    assert 0 < invoke(*command, tmp_path / "a")["new_games"] < invoke(*command, tmp_path / "b")["new_games"]
    assert part_files(tmp_path / "a") == part_files(tmp_path / "b")
