"""Labels from a stronger player, the teacher: a soft policy and a score for each position.

In `distillation` the teacher is a network. In `uci_teacher` it is an outside engine, of which one runs in each
child process: `labels` takes it through a game, and `multipv_engine` asks it about one position. Both kinds of
teacher copy a dataset through `relabelling`.
"""
