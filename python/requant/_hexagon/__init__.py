"""The Hexagon backend."""
