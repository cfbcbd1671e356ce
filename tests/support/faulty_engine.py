"""A UCI engine that fails at its first move, in the way that its argument names."""

import sys

for line in sys.stdin:
    command = line.split()[:1]
    if command == ["uci"]:
        print("option name UCI_Variant type combo default chess var chess var crazyhouse\nuciok", flush=True)
    elif command == ["isready"]:
        print("readyok", flush=True)
    elif command == ["go"] and sys.argv[1] == "crash":
        sys.exit(1)
    elif command == ["go"] and sys.argv[1] != "hang":
        print("bestmove", sys.argv[1], flush=True)
