"""The converter: sources are cut into chunks, each chunk is a task, and each task gives parts."""
