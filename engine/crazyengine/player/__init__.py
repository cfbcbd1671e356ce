"""The engine behind UCI, matches on the clock, annotations and the web page.

`engine.Engine` is the way in, with the methods of python-chess's SimpleEngine. It keeps the values of `options`, and
leaves the work to a `searcher`. That gets its network from `networks` and its tree from `memory`, plays while the
`compilation` still runs, and turns a board into the search's `history`. `styles` makes it choose other moves than
the best, `reports` says what a search has found, and `evaluations` what the network thinks without one. `analysis`
runs a search on another thread.
"""
