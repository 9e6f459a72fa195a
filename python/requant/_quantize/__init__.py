"""Post-training quantization.

`calibrate` runs a float model into a `Calibration`. A `Quantizer` then takes the model through five passes:

1. prepare: `source` folds constants, and `equalize` rescales channels, which gives each subgraph's `Values`;
2. choose types: `precision` decides what each node computes in, and the form of each layer's weights;
3. choose scales: `scales` gives each activation its own, which completes the `Plan`;
4. round weights: `nearest`, or another of `ROUNDINGS`, turns each `Layer` into a `RoundedLayer`;
5. `emit` writes the graph, in which `lowering` replaces the operators that the target lacks.
"""
