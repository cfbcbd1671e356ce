"""The UCI engine. Only `session` and what it imports are slow to load, so `uci` is answered without them."""
