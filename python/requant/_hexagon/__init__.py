"""The Hexagon offload backend."""

from requant._hexagon.graph import HexagonGraph
from requant._hexagon.target import Hexagon, hazards

__all__ = ["Hexagon", "HexagonGraph", "hazards"]
