"""Xiangqi, against CrazyAra's golden files, real games and pyffish."""

import gzip
import json
import random

import numpy as np
import pyffish
import pytest

from crazyengine.convolutional.xiangqi import XIANGQI_LAYOUT as LAYOUT
from crazyengine.inference import Network
from DeepCrazyhouse import InputError, augment, load_xiangqi_dataset
from DeepCrazyhouse.arena.players import PlayerSpec
from DeepCrazyhouse.arena.tournament import MatchSettings, run_arena
from DeepCrazyhouse.data.loader.batches import BatchMaker
from DeepCrazyhouse.data.loader.records import SampleRows
from DeepCrazyhouse.data.store.dataset import Dataset
from DeepCrazyhouse.data.store.dump import dump_dataset
from DeepCrazyhouse.data.xiangqi import rules
from DeepCrazyhouse.recipes.train import train_and_export
from DeepCrazyhouse.rl.config import RLConfig
from DeepCrazyhouse.rl.loop import run_rl
from DeepCrazyhouse.rl.selfplay.config import SelfPlayConfig
from DeepCrazyhouse.rl.to_dataset import make_games
from driving import cli, convert, tiny_config, without

OPENING = ["h2e2", "h9g7", "h0g2", "i9h9", "b2b4", "c9e7", "b4e4", "d9e8", "e4e5", "e6e5"]
HEADER = '[Red "胡荣华"]\n[Result "1-0"]\n\n'
SPELLINGS = {
    "coordinates": HEADER + " ".join(OPENING) + "\n",
    "iccs": HEADER + " ".join(f"{move[:2]}-{move[2:]}".upper() for move in OPENING) + " 1-0",
    "wxf": HEADER + "1. C2=5 H8+7 2. H2+3 R9=8 {a (comment} 3. C8+2 E3+5 (3... P1+1) 4. C8=5 A4+5 5. +C+1 P5+1\n",
    "lower case": '[Variant "Chinese Chess"]\n'
    + HEADER
    + "1.C2.5 n8+7 2.N2+3 r9.8 3.C8+2 b3+5 4.C8.5 a4+5 5.C++1 p5+1\n",
    "chinese": HEADER
    + "1. 炮二平五 马８进７ 2. 傌二進三 车９平８ 3. 炮八进二 象３进５ 4. 炮八平五 士４进５ 5. 前炮进一 卒５进１\n",
    "csv": "red;black;red_elo;black_elo;num_moves;result;event;moves\n"
    "胡荣华;b;2500;2400;10;1-0;x;1.C2.5 n8+7 2.N2+3 r9.8 3.C8+2 b3+5 4.C8.5 a4+5 5.+C+1 p5+1",
}


def stored_moves(folder):
    dataset = Dataset(folder)
    move_lists = [moves for part in dataset.parts() for moves in dataset.games(part).move_lists()]
    return [[rules.coordinates(move) for move in moves.tolist()] for moves in move_lists]


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("gbk", "\r\n"), ("utf-16", "\r")])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_each_notation_and_encoding_gives_the_same_game(tmp_path, spelling, encoding, newline):
    (tmp_path / "a.txt").write_text(SPELLINGS[spelling], encoding, newline=newline)
    assert convert(tmp_path / "a.txt", tmp_path / "d", players=["胡荣华"]).variant == "xiangqi"
    assert stored_moves(tmp_path / "d") == [OPENING]
    assert load_xiangqi_dataset(data_dir=tmp_path / "d")[2].tolist() == [1, -1] * 5


def random_moves(rng, fen):
    """Return up to 40 legal moves in pyffish's coordinates, which count ranks from 1."""
    moves = []
    while len(moves) < 40:
        legal = pyffish.legal_moves("xiangqi", fen, moves)
        if not legal:
            break
        moves.append(rng.choice(legal))
    return moves


def test_pyffishs_own_wxf_and_coordinates_read_back(tmp_path):
    rng = random.Random(0)
    texts = {"wxf": "", "coordinates": ""}
    expected = []
    for fen in [rules.STARTING_FEN, "3k5/4a4/2P3P2/2P3P2/2P6/9/4p4/4p4/4p4/1RR1AK3 b - - 0 9"]:
        moves = random_moves(rng, fen)
        wxf = pyffish.get_san_moves("xiangqi", fen, moves, False, pyffish.NOTATION_XIANGQI_WXF)
        tags = f'[Red "a"]\n[FEN "{fen}"]\n'
        texts["wxf"] += f"{tags}{' '.join(wxf)} 0-1\n"
        texts["coordinates"] += f"{tags}{' '.join(moves)} 0-1\n"
        expected.append([rules.coordinates(rules.read_coordinates(move, first_rank=1)) for move in moves])
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
        assert convert(tmp_path / name, tmp_path / f"{name}-data").skipped == {}
        assert stored_moves(tmp_path / f"{name}-data") == expected


def test_bad_games_are_listed_and_a_long_csv_is_cut_between_rows(tmp_path):
    bad = ["h2e2 a9a5 1-0", "C2=5 C2=9=9 1-0", "h2e2 *", "h2e2 {open 1-0", "h2e2"]
    (tmp_path / "a.pgn").write_text(
        '[Red "a"]\n[FEN "9/9 w"]\nh2e2 1-0\n' + "\n".join(f'[Red "a"]\n{moves}' for moves in ["h2e2 1-0", *bad])
    )
    skipped = convert(tmp_path / "a.pgn", tmp_path / "a").skipped
    assert skipped == {"bad_fen": 1, "illegal_move": 2, "unfinished": 1, "unclosed": 1, "truncated": 1}
    assert "a.pgn:6: illegal_move: half-move 2: a9a5" in (tmp_path / "a/skipped.txt").read_text()
    rows = [f"{'x' * 90_000}{number};b;1;1;1;0.5-0.5;e;C2.5" for number in range(39)] + ["a;b;1;1;1;1-0;e;K5+5"]
    (tmp_path / "b.csv").write_text("\n".join([SPELLINGS["csv"].partition("\n")[0], *rows]))
    assert convert(tmp_path / "b.csv", tmp_path / "b").games == 39
    assert len(Dataset(tmp_path / "b").parts()) > 1
    assert "b.csv:41: illegal_move" in (tmp_path / "b/skipped.txt").read_text()


@pytest.mark.parametrize(
    ("name", "games"),
    [
        ("wxf", 15),
        pytest.param("chinese-gbk", 500, marks=pytest.mark.slow),
        pytest.param("masters-coordinates", 1391, marks=pytest.mark.slow),
    ],
)
def test_real_games_convert_and_come_back(corpus, tmp_path, name, games):
    report = convert(corpus / f"games/xiangqi-{name}.pgn.zst", tmp_path / "a", keep_unfinished=True)
    assert report.games + sum(report.skipped.values()) == games
    assert report.games + report.skipped.get("duplicate", 0) >= 0.99 * games
    (tmp_path / "again.pgn").write_text("\n\n".join(dump_dataset(Dataset(tmp_path / "a"))), "utf-8")
    convert(tmp_path / "again.pgn", tmp_path / "b", keep_unfinished=True)
    assert stored_moves(tmp_path / "b") == stored_moves(tmp_path / "a")


def test_planes_policy_and_augment_equal_crazyaras(corpus, tmp_path):
    golden = dict(np.load(corpus / "crazyara/golden/planes_xiangqi_v1.npz"))
    table = json.loads(gzip.decompress((corpus / "crazyara/golden/policy_tables.json.gz").read_bytes()))["xiangqi"]
    labels = LAYOUT.policy(flat=True).labels
    assert [rules.coordinates(label) for label in labels.tolist()] == table["labels"]
    assert LAYOUT.policy().index[labels].tolist() == table["flat_to_map"]
    (tmp_path / "a.pgn").write_text("".join(f'[Red "a"]\n{moves} 1-0\n' for moves in golden["moves"]))
    convert(tmp_path / "a.pgn", tmp_path / "d")
    starts, x, _, policy, group = load_xiangqi_dataset(data_dir=tmp_path / "d")
    rows = starts[golden["game"]] + golden["ply"]
    np.testing.assert_array_equal(group["x"][:][rows], golden["planes"])
    np.testing.assert_array_equal(policy[rows].argmax(1), golden["flat_index"])
    _, x, _, policy, _ = load_xiangqi_dataset(normalize=True, data_dir=tmp_path / "d")
    normalized_rows = rows[golden["norm_rows"]]
    x = x[normalized_rows]
    policy = policy[normalized_rows]
    np.testing.assert_allclose(x, golden["planes_norm"], atol=1e-6)
    augment(x, policy)
    np.testing.assert_allclose(x, golden["planes_norm"][..., ::-1], atol=1e-6)
    np.testing.assert_array_equal(policy.argmax(1), golden["augmented_flat_index"])


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    folder = tmp_path_factory.mktemp("xiangqi")
    (folder / "a.pgn").write_text(SPELLINGS["wxf"], "utf-8")
    convert(folder / "a.pgn", folder / "data")
    return folder


def test_batches_have_the_legal_moves_and_mirror_like_augment(small):
    dataset = Dataset(small / "data")
    samples = dataset.samples(*dataset.parts())
    maker = BatchMaker(LAYOUT, LAYOUT.policy(flat=True))
    plain, mirrored = (maker.make([SampleRows.of(samples, np.arange(10), np.full(10, flag))]) for flag in (False, True))
    assert plain.move_counts[0] == 44
    np.testing.assert_array_equal(plain.move_counts, mirrored.move_counts)
    policies = [
        np.eye(2086)[batch.policy_indices[np.arange(10), batch.targets.argmax(1)]] for batch in (plain, mirrored)
    ]
    augment(plain.planes, policies[0])
    np.testing.assert_array_equal(plain.planes, mirrored.planes)
    np.testing.assert_array_equal(*policies)


def test_it_trains_and_quantizes_but_is_not_played(small, tmp_path, framework):
    result = train_and_export(small / "data", tiny_config(tmp_path, total_it=80, batch_size=16, framework=framework))
    assert min(result["policy_acc"], result["quantized"]["int8"]["policy_acc"]) >= 0.8
    assert Network(tmp_path / "model-int8.onnx").layout.shape == (28, 10, 9)
    for play in (
        lambda: run_arena([PlayerSpec(str(tmp_path), 1)] * 2, MatchSettings()),
        lambda: make_games(tmp_path, tmp_path / "games", SelfPlayConfig(), 1, None),
        lambda: run_rl(RLConfig(export_dir=tmp_path / "rl"), tmp_path),
        lambda: run_rl(RLConfig(export_dir=tmp_path / "rl"), variant="xiangqi"),
    ):
        with pytest.raises(InputError, match="but not played"):
            play()


@pytest.mark.slow
def test_without_pyffish_the_extra_is_named(small, tmp_path):
    done = cli("convert", small / "a.pgn", "-o", tmp_path, status=2, command=without("pyffish"))
    assert b"'.[xiangqi]'" in done.stderr
