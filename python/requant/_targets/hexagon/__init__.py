"""The backend for Qualcomm's Hexagon DSP, which follows TFLite's Hexagon delegate."""

from requant._targets.hexagon.graph import HexagonGraph
from requant._targets.hexagon.target import Hexagon

__all__ = ["Hexagon", "HexagonGraph"]
