"""A simulated video service, whose logs feed the demo, the tests and the benchmarks."""

from nextwatch.pipeline.simulator.export import simulate
from nextwatch.pipeline.simulator.service import Service

__all__ = ["Service", "simulate"]
