"""Reviews that run in the background while the page asks for their progress."""

import threading
import time
from concurrent.futures import CancelledError, Future, wait
from typing import TypedDict

import chess

from crazyengine.errors import InputError
from crazyengine.player.engine import Engine
from DeepCrazyhouse.review.game_review import GameReview, review_game
from DeepCrazyhouse.review.verdicts import write_review
from DeepCrazyhouse.web.opponents import Opponents
from DeepCrazyhouse.web.positions import GameLine
from DeepCrazyhouse.web.studies import Study, game_of, study_of

_SECONDS_PER_ANSWER = 0.25
_SECONDS_UNTIL_ABANDONED = 5.0  # A review that no page asks for any more must not keep a core busy.


class MistakeView(TypedDict):
    index: int  # Among the moves of the main line.
    word: str
    uci: str  # The best move.
    san: str


class ReviewView(TypedDict):
    progress: float
    is_compiling: bool
    study: dict[str, object] | None  # With the review written into it, once that is done.
    mistakes: list[MistakeView]


class _ReviewJob:
    """The review of one line, on a thread of its own."""

    def __init__(self, line: GameLine, engine: Engine) -> None:
        self.engine = engine
        self.progress = 0.0
        self.last_asked = time.monotonic()
        self.outcome: Future[GameReview] = Future()
        threading.Thread(target=self._run, args=(line,), daemon=True).start()

    @property
    def is_abandoned(self) -> bool:
        return time.monotonic() - self.last_asked > _SECONDS_UNTIL_ABANDONED

    def _run(self, line: GameLine) -> None:
        try:
            board = line.board()
            self.engine.prepare(line.variant, wait=True)
            self.outcome.set_result(review_game(board.root().copy(), board.move_stack, self.engine, None, self._note))
        except Exception as error:  # The request that fetches the outcome raises it.
            self.outcome.set_exception(error)

    def _note(self, progress: float) -> None:
        if self.is_abandoned:
            raise CancelledError
        self.progress = progress


class Reviews:
    def __init__(self, opponents: Opponents) -> None:
        self._opponents = opponents
        self._jobs: dict[str, _ReviewJob] = {}
        self._lock = threading.Lock()

    def advance(self, study: Study, generation: int | None) -> ReviewView:
        """Begin to review the main line unless that has begun, wait a moment, and return how far it has come."""
        game = game_of(study)
        moves = list(game.mainline_moves())
        if not moves or not all(moves):
            raise InputError("A game with a null move cannot be reviewed." if moves else "There is no move to review.")
        line = study.start.model_copy(update={"moves": [move.uci() for move in moves]})
        job = self._job(line, generation)
        if not wait([job.outcome], _SECONDS_PER_ANSWER).done:
            return ReviewView(progress=job.progress, is_compiling=job.engine.is_compiling, study=None, mistakes=[])

        review = job.outcome.result()
        write_review(game, review)
        accuracies = {
            f"{chess.COLOR_NAMES[color].title()}Accuracy": f"{percent:.0f}"
            for color, percent in review.accuracy.items()
            if percent is not None
        }
        reviewed = study_of(game, study.tags | accuracies).model_dump()
        return ReviewView(progress=1, is_compiling=False, study=reviewed, mistakes=_mistakes(study.start, review))

    def _job(self, line: GameLine, generation: int | None) -> _ReviewJob:
        key = f"review {generation} {line.model_dump_json()}"
        with self._lock:
            self._jobs = {name: job for name, job in self._jobs.items() if not job.is_abandoned}
            if key not in self._jobs:
                engine = self._opponents.engine(key, generation)
                engine.configure({"Hash": None})  # With the default, the scores are exactly those of `annotate`.
                self._jobs[key] = _ReviewJob(line, engine)
            self._jobs[key].last_asked = time.monotonic()
            return self._jobs[key]


def _mistakes(start: GameLine, review: GameReview) -> list[MistakeView]:
    board = start.board()
    mistakes = []
    for index, played in enumerate(review.moves):
        if played.mark:
            best = review.positions[index].moves[0]
            mistakes.append(MistakeView(index=index, word=played.mark.word, uci=best.uci(), san=board.san(best)))
        board.push(played.move)
    return mistakes
