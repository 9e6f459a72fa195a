"""Each operator as a function on arrays, with the arithmetic of a target.

A quantized operand is a `QArray`, and so is its result; float arrays give a float32 array. Images are NHWC
and weights are laid out as in a .tflite file. Every function runs a graph of one node.
"""

# ruff: noqa: F403, F405, RUF022
from requant.ops._binary import *
from requant.ops._image import *
from requant.ops._linear import *
from requant.ops._movement import *
from requant.ops._reduce import *
from requant.ops._sequence import *
from requant.ops._signal import *
from requant.ops._unary import *

__all__ = [
    "add", "add_n", "atan2", "bitwise_xor", "div", "equal", "floor_div", "floor_mod", "greater",
    "greater_equal", "less", "less_equal", "logical_and", "logical_or", "maximum", "minimum", "mul",
    "not_equal", "pow", "prelu", "right_shift", "rope", "select", "select_v2", "squared_difference", "sub",

    "average_pool2d", "detection_postprocess", "l2_pool2d", "max_pool2d", "non_max_suppression_v4",
    "non_max_suppression_v5", "resize_bilinear", "resize_nearest_neighbor",

    "batch_matmul", "conv2d", "conv3d", "conv3d_transpose", "depthwise_conv2d", "fully_connected",
    "transpose_conv2d",

    "batch_to_space_nd", "bitcast", "broadcast_args", "broadcast_to", "concatenation", "depth_to_space",
    "dilate", "dynamic_update_slice", "embedding_lookup", "expand_dims", "fill", "gather", "gather_nd",
    "matrix_diag", "matrix_set_diag", "mirror_pad", "one_hot", "pack", "pad", "range", "rank", "reshape",
    "reverse_sequence", "reverse_v2", "scatter_nd", "shape", "slice", "space_to_batch_nd", "space_to_depth",
    "sparse_to_dense", "split", "split_v", "squeeze", "strided_slice", "tile", "transpose", "unpack", "where",
    "zeros_like",

    "arg_max", "arg_min", "cumsum", "instance_norm", "l2_normalization", "local_response_normalization",
    "log_softmax", "mean", "reduce_all", "reduce_any", "reduce_max", "reduce_min", "reduce_prod", "rms_norm",
    "segment_sum", "softmax", "sum", "topk_v2", "unique", "unsorted_segment_max", "unsorted_segment_min",
    "unsorted_segment_prod", "unsorted_segment_sum",

    "bidirectional_sequence_lstm", "bidirectional_sequence_rnn", "gru", "lstm", "rnn", "svdf",
    "unidirectional_sequence_lstm", "unidirectional_sequence_rnn",

    "complex_abs", "imag", "real", "rfft2d",

    "abs", "cast", "ceil", "cos", "dequantize", "elu", "exp", "fake_quant", "floor", "gelu", "hard_swish",
    "leaky_relu", "log", "logical_not", "logistic", "neg", "quantize", "relu", "relu6", "relu_0_to_1",
    "relu_n1_to_1", "round", "rsqrt", "sign", "sin", "sqrt", "square", "tanh",
]  # fmt: skip
