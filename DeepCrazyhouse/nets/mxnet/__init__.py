"""MXNet's model files, read and written without MXNet."""
