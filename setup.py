"""Maps the top-level folders into one namespace, so that no generic name reaches site-packages."""

from setuptools import find_packages, setup

LAYERS = [
    "arrays",
    "storage",
    "schemas",
    "bundles",
    "logs",
    "features",
    "models",
    "serving",
    "evaluation",
    "updates",
    "components",
    "runs",
    "pipeline",
    "tools",
    "cli",
]

setup(
    package_dir={"nextwatch": "nextwatch"} | {f"nextwatch.{layer}": layer for layer in LAYERS},
    packages=["nextwatch"]
    + [
        f"nextwatch.{package}"
        for package in find_packages(include=[*LAYERS, *(f"{layer}.*" for layer in LAYERS)])
    ],
    package_data={
        "": ["py.typed", "*.txt"],
        "nextwatch.runs.report": ["templates/**/*.*"],
        "nextwatch.pipeline.schedulers": ["*.jinja"],
    },
)
