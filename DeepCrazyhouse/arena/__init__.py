"""Measuring strength: matches, Elo, SPRT and puzzles.

`tournament` is the entry point. It takes openings from `openings`, which samples them from a policy or reads them
through `books`, and has `match` play each opening twice. A match asks its `players` for moves: a model through our
search, or an outside UCI engine that `engines` starts. Each `game` is refereed by python-chess under a `time_control`.
`elo` turns the scores into ratings and SPRT verdicts, and `results` defines what the caller gets. `puzzles` measures a
single model against known solutions. `tuning` finds a model's search constants by `spsa`.
"""
