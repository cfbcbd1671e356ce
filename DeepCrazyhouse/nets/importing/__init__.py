"""Turns another tool's ONNX file into a model like our own.

`foreign_onnx` gives its input and outputs our names, and has `simplify` rewrite its graph in the operators that the
back ends know. `detect_layout` then tells from its shapes and its file's name which planes it expects.
"""
