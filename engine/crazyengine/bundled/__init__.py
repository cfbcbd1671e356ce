"""The crazyhouse network that comes with the package. scripts/make_network.sh makes it."""
