"""Heuristics that find likely causes of the output's error, by family. A rerun must confirm each."""
