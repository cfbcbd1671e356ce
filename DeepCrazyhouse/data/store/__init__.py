"""A dataset on disk: its parts, the manifest that lists them, and the ways to read and add to it."""
