"""The packages live under three roots, which pyproject.toml cannot discover by itself."""

from setuptools import find_packages, setup

setup(
    packages=[*find_packages(include=["DeepCrazyhouse*"]), *find_packages("engine"), "DeepCrazyhouse.configs"],
    package_dir={
        "DeepCrazyhouse": "DeepCrazyhouse",
        "DeepCrazyhouse.configs": "configs",
        "crazyengine": "engine/crazyengine",
    },
    package_data={"": ["py.typed", "*.toml", "*.ini", "*.zst", "*.onnx", "*.json", "static/*"]},
)
