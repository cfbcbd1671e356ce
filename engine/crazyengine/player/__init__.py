"""The code that plays: behind UCI, matches, annotations and the web page.

`engine.Engine` is the way in, with the methods of python-chess's SimpleEngine. It keeps the values of `options`, gets
its network from `networks`, follows a board's `game`, and leaves the work to a `searcher`, as matches do too. `warm_up`
lets it play while the `compilation` still runs. `styles` makes it choose other moves than the best, `persons` the
moves that people would, and `levels` gives the style for a strength. `depth` turns UCI's depth into nodes. `reports`
says what a search has found, and `evaluations` what the network thinks without one. `analysis` runs a search on another
thread.
"""
