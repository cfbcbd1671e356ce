"""Networks for Python programs.

`loading` opens a model of either kind, and `boards` asks it about a python-chess board. `crazyara` converts boards and
moves to inputs and policies and back, under CrazyAra's names.
"""
