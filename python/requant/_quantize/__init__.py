"""Post-training quantization.

`calibrate` runs a float model into a `Calibration`. `quantize` then takes it through `equalize`, `precision`
(which type each node computes in), `scales` and `rewrite`. They read the operators' traits and `rules`.
"""
