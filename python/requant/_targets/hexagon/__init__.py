"""The Hexagon offload backend."""

from requant._targets.hexagon.graph import HexagonGraph
from requant._targets.hexagon.target import Hexagon, hazards

__all__ = ["Hexagon", "HexagonGraph", "hazards"]
