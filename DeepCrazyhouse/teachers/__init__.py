"""Labels from a stronger player: a network, or an outside engine."""
