import chess
import numpy as np
import pytest

from crazyengine import InputError
from crazyengine.convolutional.constant import ConstantEvaluator
from crazyengine.evaluation.crazyara import board_to_planes, policy_to_best_move
from crazyengine.inference import Network, providers
from crazyengine.kinds import find_layout
from crazyengine.rules.boards import move_to_chess, parse_fen, position_from_board
from crazyengine.rules.movegen import legal_moves
from crazyengine.rules.variants import VARIANTS
from crazyengine.search.clock import SearchLimits
from crazyengine.search.forest import Forest
from crazyengine.search.gumbel import considered_visit_count
from crazyengine.search.mates import MATE, find_checks_and_mates
from crazyengine.search.scratch import allocate_move_scratch
from crazyengine.search.selfplay import MovePlan, SelfPlayForest
from crazyengine.tunables import SearchSettings
from DeepCrazyhouse.arena.game import Game
from evaluators import Material
from random_games import KINDS, OTHER_KINDS, boards_of, random_game
from tree_checks import check_tree


def board_of(fen, moves="", variant="chess"):
    board = parse_fen(fen, VARIANTS[variant])
    for move in moves.split():
        board.push_uci(move)
    return board


def place(forest, board, t=0):
    game = Game(board)
    forest.set_game(t, game.start, game.moves)


def search(board, nodes, forest=None):
    forest = forest or Forest(Material(board.uci_variant))
    place(forest, board)
    forest.begin(0, nodes)
    forest.run()
    return forest


def first_move(line):
    return move_to_chess(line.moves[0]).uci()


def check_effects(boards):
    """Returns how many moves give check or win."""
    scratch = allocate_move_scratch()
    found = 0
    for board in boards:
        position = position_from_board(board)[0]
        count = legal_moves(position, scratch.moves)
        find_checks_and_mates(position, count, scratch)
        for code, effect in zip(scratch.moves[:count].tolist(), scratch.effects, strict=False):
            board.push(move_to_chess(code, board.chess960))
            wins = board.is_checkmate() or board.is_variant_loss()
            gives_check = board.is_check() and not board.is_variant_end()
            assert effect == (MATE if wins else gives_check), board.fen()
            found += effect > 0
            board.pop()
    return found


@pytest.mark.parametrize("kind", KINDS)
def test_checks_and_mates_agree_with_python_chess(kind):
    rare = ["5k2/8/8/8/8/8/8/4K2R w K -", "8/8/8/k2pP2R/8/8/8/4K3 w - d6", "8/4P1k1/8/8/8/8/8/4K3 w"]
    check_effects([*map(board_of, rare), *(b for seed in range(5) for b in boards_of(random_game(kind, seed)))])


@pytest.mark.parametrize("kind", OTHER_KINDS)
def test_a_variants_checks_and_wins_agree_with_python_chess(kind):
    check_effects(board for seed in range(8) for board in boards_of(random_game(kind, seed)))


@pytest.mark.parametrize(
    ("variant", "fen"),
    [
        ("kingofthehill", "7k/8/8/8/8/3K4/8/8 w"),
        ("racingkings", "8/6K1/8/8/8/8/k7/8 w"),
        ("horde", "4k3/8/8/3P4/8/8/8/3r4 b"),
        ("horde", "4k3/8/8/8/3Pp3/8/8/8 b - d3"),
        ("atomic", "6rk/8/8/8/8/8/8/K5R1 w"),
        ("atomic", "8/8/8/3k4/3K4/8/8/R2r3Q w"),
    ],
)
def test_rare_ways_to_win_or_to_give_check_are_found(variant, fen):
    assert check_effects([board_of(fen, variant=variant)]) > 0


@pytest.mark.parametrize(
    ("fen", "variant", "move", "mate"),
    [
        ("6k1/5ppp/8/8/8/8/8/R3K3 w - -", "chess", "a1a8", 1),
        ("kbK5/pp6/1P6/8/8/8/8/R7 w - -", "chess", "a1a6", 2),
        ("r6k/6pp/8/4N3/8/1Q6/8/6K1 w - -", "chess", "e5f7", 4),
        ("k7/8/1K6/8/8/8/8/7R b - -", "chess", "a8b8", -1),
        ("6rk/6pp/8/8/8/8/8/4K3[N] w - -", "crazyhouse", "N@f7", 1),
    ],
)
def test_the_solver_proves_mates(fen, variant, move, mate):
    board = board_of(fen, variant=variant)
    (line,) = search(board, 200_000, Forest(ConstantEvaluator(find_layout(None, variant)))).lines(0)
    assert (first_move(line), line.mate) == (move, mate)
    for code in line.moves:
        board.push_uci(move_to_chess(code).uci())
    assert board.is_checkmate()


def test_a_quiet_mate_in_two_needs_only_a_few_simulations():
    forest = search(board_of("kbK5/pp6/1P6/8/8/8/8/R7 w - -"), 12)
    assert (first_move(forest.lines(0)[0]), forest.lines(0)[0].mate) == ("a1a6", 2)


def test_the_solver_proves_a_draw_and_stops():
    forest = search(board_of("k7/8/8/8/8/8/1q6/K7 w - -"), 1000)
    assert forest.lines(0)[0][2:] == (0, 0, 1, None)
    assert forest.simulations(0) == 2


def test_repetition_counts_the_games_history():
    fen = "q5k1/8/8/8/8/8/8/6KN w - -"
    shuffle = "g1h2 g8h8 h2g1 h8g8 "
    # White is lost, unless the position after Kg1 stands for the third time.
    (line,) = search(board_of("q6k/8/8/8/8/8/8/6KN b - -", "h8g8 " + shuffle + "g1h2 g8h8"), 500).lines(0)
    assert (first_move(line), line.value, line.draw) == ("h2g1", 0, 1)
    assert search(board_of(fen, "g1h2 g8h8"), 500).lines(0)[0].value < -0.4


def test_a_root_that_could_be_claimed_drawn_still_gets_a_move():
    assert search(board_of("4k3/8/8/8/8/8/8/R3K3 w - - 120 90"), 50).lines(0)[0].value == 0
    assert search(board_of("k7/8/1Q6/8/8/8/8/4K3 b - -"), 50).lines(0) == []


def test_search_finds_a_fork():
    assert first_move(search(board_of("q3k3/7p/8/3N4/8/8/7P/4K3 w - -"), 2000).lines(0)[0]) == "d5c7"


def test_one_node_plays_the_policys_first_choice(run):
    network = Network(run)
    forest = Forest(network)
    for board in list(boards_of(random_game("crazyhouse", 2, plies=30)))[:-1]:
        logits = network(board_to_planes(board)[None])["policy_out"][0]
        assert first_move(search(board, 1, forest).lines(0)[0]) == policy_to_best_move(board, np.exp(logits))[0].uci()
        search(board, 30, forest)  # leaves a tree and a cache behind, which must not matter


def test_the_subtree_of_the_moves_played_is_kept():
    board = chess.Board()
    forest = search(board, 3000)
    (line,) = forest.lines(0)
    board.push(move_to_chess(line.moves[0]))
    place(forest, board)
    assert sum(reply.visits for reply in forest.lines(0, 99)) == line.visits - 1 > 50
    check_tree(forest)
    place(forest, board_of(chess.STARTING_FEN, "h2h3 h7h6"))
    assert forest.lines(0) == []


def test_the_cache_saves_evaluations_and_changes_nothing():
    forest = Forest(Material(), leaves=1)
    board = board_of("q3k3/7p/8/3N4/8/8/7P/4K3 w - -")
    lines = search(board, 1000, forest).lines(0, 5)
    first = forest.evaluations
    assert first < 1000
    search(chess.Board(), 2, forest)
    assert search(board, 1000, forest).lines(0, 5) == lines
    assert forest.evaluations < 1.1 * first


@pytest.mark.parametrize("variant", ["chess", "crazyhouse"])
def test_a_full_tree_forgets_and_goes_on(variant):
    board = random_game(variant, 4, plies=24)
    forest = Forest(Material(variant), memory=1 << 20)
    for _ in range(3):
        search(board, 30_000, forest)
        check_tree(forest)
        assert sum(line.visits for line in forest.lines(0, 999)) >= 29_999
        for code in forest.lines(0)[0].moves[:1]:
            board.push_uci(move_to_chess(code).uci())


def test_trees_in_lockstep_share_batches_and_do_not_affect_each_other():
    boards = [random_game("chess", seed, plies=20) for seed in range(6)]
    evaluator = Material()
    forest = Forest(evaluator, size=6, leaves=1)
    for t, board in enumerate(boards):
        place(forest, board, t)
        forest.begin(t, 100 + t)
    forest.run()
    assert evaluator.batches[:50] == [6] * 50
    for t, board in enumerate(boards):
        assert forest.lines(t, 3) == search(board, 100 + t, Forest(Material(), leaves=1)).lines(0, 3)


def test_one_tree_fills_its_batches():
    evaluator = Material()
    search(chess.Board(), 2000, Forest(evaluator, leaves=16))
    assert np.median(evaluator.batches) == 16


def test_sequential_halving_follows_the_papers_example():
    # 200 simulations on 16 moves: 3 visits each, then 6 more for 8 of them, 12 for 4, and the rest for 2.
    picks = np.bincount([considered_visit_count(16, 200, simulation) for simulation in range(200)])
    assert picks.tolist() == [16] * 3 + [8] * 6 + [4] * 12 + [2] * 28


def test_sequential_halving_schedules_that_mctx_gives():
    """Worked out by hand from mctx's definition of `get_sequence_of_considered_visits`."""
    schedules = {
        (1, 3): [0, 1, 2],
        (2, 6): [0, 0, 1, 1, 2, 2],
        (3, 7): [0, 0, 0, 1, 1, 2, 2],
        (4, 16): [0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5],
        (8, 14): [0] * 8 + [1] * 4 + [2] * 2,
    }
    for (moves, budget), schedule in schedules.items():
        assert [considered_visit_count(moves, budget, simulation) for simulation in range(budget)] == schedule


def gumbel(board, nodes, rng, considered=16, leaves=1):
    """The searched lines, and the round that is then played."""
    forest = SelfPlayForest(Material(), memory=0, leaves=leaves, settings=SearchSettings(check_prior_floor=0))
    forest.start_game(0, position_from_board(board))
    orders = MovePlan(*(np.array([value]) for value in (nodes, considered, False, 0.0)))
    forest.search(orders, rng, 1)
    return forest.lines(0, 99), forest.play_moves(orders, rng)


@pytest.mark.parametrize("leaves", [1, 8])
def test_gumbel_search_improves_the_policy(leaves):
    lines, played = gumbel(board_of("4k3/7p/8/3q4/4P3/8/7P/4K3 w - -"), 49, np.random.default_rng(0), leaves=leaves)
    target = played.target_weights[0, : played.target_lengths[0]]
    assert first_move(lines[0]) == "e4d5"
    assert lines[0].moves[0] == played.moves[0] == played.target_moves[0, target.argmax()]
    assert target.max() > 0.9
    assert target.sum() == pytest.approx(1)
    assert sum(line.visits for line in lines) == 48


def test_the_winner_of_the_halving_does_not_go_ahead_of_a_longer_defence():
    forest = SelfPlayForest(Material(), memory=0, leaves=1)
    forest.start_game(0, position_from_board(board_of("6k1/8/6K1/8/8/8/8/RR6 b - -")))
    plan = MovePlan(
        simulations=np.array([300]),
        considered_moves=np.array([16]),
        dirichlet_noise=np.array([False]),
        temperatures=np.array([0.0]),
    )
    forest.search(plan, np.random.default_rng(0), dirichlet_alpha=1)
    for winner in range(2):
        forest._trees.root_selections[0, :2] = np.arange(2) == winner
        assert [line.mate for line in forest.lines(0, 2)] == [-2, -1]


def test_gumbel_search_samples_the_prior_when_values_are_level():
    rng = np.random.default_rng(0)
    results = [gumbel(chess.Board(), 5, rng, considered=4) for _ in range(200)]
    lines, played = results[0]
    assert [line.visits for line in lines[:5]] == [1, 1, 1, 1, 0]
    np.testing.assert_allclose(played.target_weights[0, :20], 1 / 20, rtol=1e-6)
    assert len({int(played.moves[0]) for _, played in results}) == 20


@pytest.mark.parametrize("output", ["value_out", "policy_out"])
def test_nan_from_the_evaluator_is_an_error(output):
    class Broken(Material):
        def __call__(self, planes, outputs):
            result = super().__call__(planes, outputs)
            return result | {output: result[output] * np.nan}

    with pytest.raises(InputError, match="not a number"):
        search(chess.Board(), 10, Forest(Broken()))


@pytest.mark.parametrize("increment", [0, 0.05, 10])
@pytest.mark.parametrize("moves_to_go", [None, 1, 2, 40])
def test_the_clock_is_never_spent(increment, moves_to_go):
    for clock in (-5, 0, 0.01, 0.1, 2, 600):
        seconds = SearchLimits(clock=clock, increment=increment, moves_to_go=moves_to_go).seconds(0.02)
        assert 0 <= seconds <= 0.8 * max(clock - 0.02, 0)
        assert clock < 2 or seconds > clock / 40


@pytest.mark.parametrize("increment", [0.02, 0.05, 1])
def test_a_game_of_hard_choices_leaves_a_reserve(increment):
    clock = 2.0
    for _ in range(300):
        clock -= SearchLimits(clock=clock, increment=increment).seconds(0.02)
        assert clock > 0.3
        clock += increment


def test_a_gpu_provider_is_used_when_installed(monkeypatch):
    installed = ["TensorrtExecutionProvider", "CUDAExecutionProvider", "CPUExecutionProvider"]
    monkeypatch.setattr("onnxruntime.get_available_providers", lambda: installed)
    assert (providers(gpu=True), providers(gpu=False)) == (installed[1:], installed[2:])
