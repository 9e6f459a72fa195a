"""Searches among quantization settings: `sweep` a grid, `sensitivity` by tensor, `tune` to a budget.

All three read the data once (`workloads`, `samples`), run the float model once (`baseline`), and hold each
quantized model against it, which gives a row (`result`, `table`). `compare_targets` does so for targets.

- `sweep` expands a `grid`, and hands the settings to `workers`. Its `journal` keeps rows under their `keys`,
  for which `identity` describes metrics and options.
- `sensitivity` varies one of the `tensors` at a time. `lifts` makes those models without quantizing each
  whole, and `checkpoints` runs them from the first node that changes.
- `tune` has a `budget`. Its `search` proposes `candidates`, `trials` measures them, and `criteria` chooses
  the one that is returned as `tuned`.
"""
