"""The server of `deepcrazyhouse play`, without a browser."""

import re
import shutil
import signal
import threading
from pathlib import Path

import httpx
import pytest

from crazyengine import InputError
from crazyengine.rules.variants import VARIANTS
from DeepCrazyhouse.web import opponents, server
from DeepCrazyhouse.web.library import Library
from DeepCrazyhouse.web.routes import Routes
from driving import STORED, invoke, read_games
from game_trees import tree_of
from random_games import KINDS, OTHER_KINDS, random_game
from serving import serving

START = {"variant": "crazyhouse"}


@pytest.fixture(scope="module")
def client():
    with serving() as (url, process), httpx.Client(base_url=url, timeout=300, trust_env=False) as client:
        yield client
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0


def ask(client, route, **fields):
    response = client.post(f"api/{route}", json=fields)
    assert response.status_code == 200, response.text
    return response.json()


def test_it_listens_on_loopback_and_answers_only_its_own_page(client, tmp_path):
    port = client.base_url.port
    assert f"0100007F:{port:04X} 00000000:0000 0A" in Path("/proc/net/tcp").read_text()
    assert client.get("", headers={"Host": f"localhost:{port}", "Origin": f"http://localhost:{port}"}).is_success
    for headers in ({"Host": f"evil.example:{port}"}, {"Origin": "http://evil.example"}, {"Origin": "null"}):
        assert client.get("", headers=headers).status_code == 403
        assert client.post("api/setup", json={}, headers=headers).status_code == 403
    with pytest.raises(InputError, match=f"Port {port} cannot be used"):
        invoke("play", "--port", port, "--no-browser", "--games", tmp_path)


def test_the_page_needs_nothing_from_elsewhere_and_no_other_file_is_served(client):
    page = client.get("")
    assert "default-src 'self'" in page.headers["content-security-policy"]
    for path in re.findall(r'(?:src|href)="(.*?)"', page.text):
        assert path.startswith("/") and client.get(path).is_success
    for path in ("server.py", "%2e%2e/server.py", "pieces/%2e%2e%2fserver.py", "static/main.js"):
        assert client.get(path).status_code == 404


@pytest.mark.parametrize("kind", KINDS + OTHER_KINDS)
def test_a_position_is_what_python_chess_says(client, kind):
    board = random_game(kind, 1, plies=40)
    moves = [move.uci() for move in board.move_stack]
    line = {"variant": board.uci_variant, "chess960": board.chess960, "fen": board.root().fen(), "moves": moves}
    answer = ask(client, "position", line=line)
    assert answer["fen"] == board.fen()
    assert {move["uci"] for move in answer["legal"]} == {move.uci() for move in board.legal_moves}
    start = line | {"moves": []}
    nodes = [{}, *({"parent": parent, "uci": uci} for parent, uci in enumerate(moves))]
    study = client.post("api/open", content=ask(client, "pgn", start=start, nodes=nodes)["pgn"]).json()["study"]
    assert (study["start"], [node["uci"] for node in study["nodes"][1:]]) == (start, moves)


@pytest.mark.parametrize("variant", VARIANTS)
def test_the_engine_moves_in_every_variant(client, variant):
    line = ask(client, "new", variant=variant, chess960=variant not in ("horde", "racingkings"))["start"]
    line["moves"].append(ask(client, "move", line=line, elo=900, clock=1)["uci"])
    assert ask(client, "position", line=line)["turn"] == "black"


def test_analysis_goes_on_where_it_stopped_and_is_for_white(client):
    line = {"variant": "chess", "moves": ["f2f3", "e7e5", "g2g4"]}
    mate = ask(client, "analyse", line=line)
    assert (mate["wdl"], mate["moves"][0]["score"], mate["moves"][0]["line"]) == ([0, 0, 1000], "#-1", ["Qh4#"])
    line["moves"].append("d8h4")
    assert ask(client, "analyse", line=line)["moves"] == []
    assert ask(client, "position", line=line)["ending"] == "checkmate"
    while (first := ask(client, "analyse", line=START, seconds=0.2))["is_compiling"]:
        pass
    assert ask(client, "analyse", line=START, seconds=0.01)["visits"] > first["visits"] > 0


def opened_variant(client, text, chosen):
    return client.post(f"api/open?variant={chosen}", content=text).json()["study"]["start"]["variant"]


@pytest.mark.parametrize("chosen", VARIANTS)
def test_a_chess_game_and_each_download_keep_their_variant_whichever_is_chosen(client, chosen):
    assert opened_variant(client, '[White "Ann"]\n\n1. e4 e5 2. Nf3 1-0', chosen) == "chess"
    for variant in VARIANTS:
        download = ask(client, "pgn", start={"variant": variant}, tags={"Event": "Rated Atomic game"})["pgn"]
        move = "Kh3" if variant == "racingkings" else "e5" if variant == "horde" else "e4"
        assert opened_variant(client, download.removesuffix("*\n") + f"1. {move} *", chosen) == variant


@pytest.mark.parametrize(
    ("text", "chosen", "variant"),
    [
        *(("4k3/8/8/8/8/8/8/R3K3 w - - 0 1", name, name) for name in ("chess", "crazyhouse", "3check", "atomic")),
        ("4k3/8/8/8/8/8/8/R3K3[n] w - - 0 1", "chess", "crazyhouse"),
        ("1. e4 e5 *", "3check", "3check"),
        ("1. e4 e5 *", "crazyhouse", "crazyhouse"),
        ("1. e4 d5 2. exd5 Qxd5 3. P@e4 *", "atomic", "crazyhouse"),
        ('[White "Ann"]\n\n1. Nf3 a6 2. Ne5 a5 3. Nxd7 1-0', "atomic", "chess"),
        ('[White "Ann"]\n\n1. Kh3 Ka3 *', "racingkings", "racingkings"),
    ],
)
def test_the_chosen_variant_serves_a_text_that_shows_none(client, text, chosen, variant):
    assert opened_variant(client, text, chosen) == variant


def test_a_firm_choice_also_serves_an_untagged_game_with_players(client):
    assert opened_variant(client, '[White "Ann"]\n\n1. e4 e5 1-0', "atomic&firm") == "atomic"
    assert opened_variant(client, '[Variant "Standard"]\n\n1. e4 e5 1-0', "atomic&firm") == "chess"


def test_a_review_is_what_annotate_writes_and_any_good_move_is_accepted(client, tmp_path):
    pgn = '[White "Ann"]\n\n1. e4 e5 2. Bc4 Nc6 3. Qh5 Nf6 {Oh.} (3... Qe7) 4. Qxf7# 1-0'
    study = client.post("api/open", content=pgn).json()["study"]
    while not (answer := ask(client, "review", study=study))["study"]:
        assert 0 <= answer["progress"] <= 1
    (tmp_path / "in.pgn").write_text(pgn)
    invoke("annotate", tmp_path / "in.pgn", "-o", tmp_path / "out.pgn")
    (annotated,) = read_games((tmp_path / "out.pgn").read_text())
    (reviewed,) = read_games(ask(client, "pgn", **answer["study"])["pgn"])
    assert tree_of(reviewed) == tree_of(annotated)
    assert int(reviewed.headers["WhiteAccuracy"]) > int(reviewed.headers["BlackAccuracy"])
    assert (answer["mistakes"][-1]["index"], answer["mistakes"][-1]["word"]) == (5, "Blunder")
    line = {"variant": "chess", "moves": [move.uci() for move in reviewed.mainline_moves()][:5]}
    verdicts = [ask(client, "judge", line=line, uci=uci)["is_good"] for uci in ("g7g6", "d8e7", "a7a6")]
    assert verdicts == [True, True, False]


def test_a_name_never_leads_out_of_the_folder_of_games(client):
    kept = ask(
        client, "save", study={"start": START, "tags": {"White": "../../x"}}, file={"name": "../y.pgn", "version": ""}
    )
    assert kept["name"] == "game-x-vs.pgn"
    folder = Path(ask(client, "games")["folder"])
    assert client.post("api/load", json={"name": kept["name"]}).is_success
    for name in (f"../{folder.name}/{kept['name']}", str(folder / kept["name"]), ".deepcrazyhouse-files", "*", "\0"):
        assert "no longer among your games" in client.post("api/load", json={"name": name}).json()["error"]


@pytest.mark.parametrize(
    ("route", "body", "status", "message"),
    [
        ("open", b"8/8/8/8/8/8/8/8 w - - 0 1", 400, "king"),
        ("open", b"rnbqkbnr/pppppppp/8 w", 400, "Bad FEN"),
        ("open", b"1. e4 e5 2. Ke3 *", 400, "Game 1 cannot be read: illegal san: 'Ke3'"),
        ("open", b'[Event "x"]\n1. e4 ' + b"{" * 200_000, 400, "never closed"),
        ("open", b"a/" * 20_000 + b"\nb", 400, "no FEN and no game"),
        ("open", b"Nf3 Nf6 Ng1 Ng8 " * 400 + b"*", 400, "it has 1,600 half-moves, and the limit is 1,200"),
        ("pgn", b'{"start": {"variant": "chess"}, "nodes": [{}, {"parent": 1}]}', 400, "does not follow its parent"),
        ("save", b'{"study": {"start": {"variant": "chess"}, "nodes": [{}, {"uci": "e2e5"}]}}', 400, "Illegal move"),
        ("review", b'{"study": {"start": {"variant": "chess"}}}', 400, "no move to review"),
        ("open", b"", 400, "no FEN and no game"),
        ("open", b"\0\1\2" * 99, 400, "not PGN"),
        ("open", b" " * (server.MAX_UPLOAD_BYTES + 1), 413, "limit is 10 MB"),
        ("position", b"[", 400, "no JSON object"),
        ("position", b'{"line": {"variant": "shogi"}}', 400, "Unknown variant"),
        ("position", b'{"line": {"variant": "chess", "moves": ["e2e5"]}}', 400, "Illegal move"),
        ("move", b'{"line": {"variant": "chess"}, "elo": 1}', 400, "elo"),
        ("new", b'{"variant": "horde", "chess960": true}', 400, "no Chess960"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_input_gets_a_plain_message(client, route, body, status, message):
    response = client.post(f"api/{route}", content=body)
    assert response.status_code == status
    assert message in response.json()["error"]


def test_a_runs_generations_are_opponents_for_as_long_as_it_keeps_them(tmp_path):
    run = shutil.copytree(next(STORED.rglob("rl.json")).parent, tmp_path / "run")
    routes = Routes(opponents.Opponents(run), Library(tmp_path / "games"))
    setup = routes.setup({})
    kept = [generation["number"] for generation in setup["generations"] if generation["is_kept"]]
    assert len(setup["generations"]) > 1 and kept
    request = {"line": {"variant": setup["variants"][0]["name"]}, "generation": kept[-1], "elo": 600}
    assert routes.move(request)["generation"] == kept[-1]
    with pytest.raises(InputError, match="does not keep generation 99"):
        routes.move(request | {"generation": 99})


def test_a_run_that_is_just_starting_is_waited_for(tmp_path):
    stored = shutil.copytree(next(STORED.rglob("rl.json")).parent, tmp_path / "stored")
    threading.Timer(0.3, stored.rename, [tmp_path / "run"]).start()
    assert opponents.Opponents(tmp_path / "run").generations()


def test_only_so_many_trees_are_kept():
    players = opponents.Opponents(None)
    first = players.engine("first", None)
    for number in range(opponents.MAX_TREES):
        assert players.engine("first", None) is first
        players.engine(str(number), None)
    for number in range(opponents.MAX_TREES):
        players.engine(f"later {number}", None)
    assert players.engine("first", None) is not first
