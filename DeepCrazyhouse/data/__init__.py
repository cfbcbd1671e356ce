"""The way from PGN text to shuffled batches.

`pgn` reads text into `games.Games`, which holds many games in a few flat arrays (see `ragged`). `positions` does the
same for scored positions, which `playable` checks. `convert` runs the readers over whole files, and `store` keeps the
result as a dataset. For training, the games are replayed into `samples.Samples`, from which `loader` makes batches.
`phases` sorts positions into opening, middlegame and endgame.

`xiangqi` has the rules and notation of that game, and `crazyara` offers datasets in CrazyAra's forms.
"""
