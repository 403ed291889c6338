"""Maps the top-level folders into one namespace, so that no generic name reaches site-packages."""

from setuptools import find_packages, setup

LAYERS = ["schemas", "storage", "features", "models", "serving", "components", "pipeline"]

setup(
    package_dir={f"nextwatch.{layer}": layer for layer in LAYERS},
    packages=[
        f"nextwatch.{package}"
        for package in find_packages(include=[*LAYERS, *(f"{layer}.*" for layer in LAYERS)])
    ],
    package_data={
        "": ["py.typed", "*.txt"],
        "nextwatch.pipeline.report": ["templates/**/*.*"],
        "nextwatch.pipeline.schedulers": ["*.jinja"],
    },
)
