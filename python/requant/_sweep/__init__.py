"""Searches among quantization settings: `sweep` a grid, `sensitivity` by tensor, `tune` to a budget."""
