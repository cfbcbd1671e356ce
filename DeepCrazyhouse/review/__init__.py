"""For players: reviewing games.

`game_review.py` is the door: it judges the moves that `scoring.py` has scored, by the limits in `judgement.py` and the
engine's `calibration.py`. `verdicts.py` writes a review into a game, and `puzzles.py` finds its puzzles.
`annotation.py` does both for whole files, with the engine of `engine_choice.py`, and continues from `journal.py`.
"""
