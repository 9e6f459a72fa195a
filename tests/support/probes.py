"""One small, valid model for each operator in each form, to ask a runtime whether it has that form."""

from typing import NamedTuple

import numpy as np

from requant._model import Builder, Model, load
from requant._native import _core
from support import bindings, layers
from support.graphs import const, one_op, random_values, var
from support.seeded import Random

TYPES = [name for name in _core.dtypes() if name not in ("int2", "int4", "resource")]
IMAGE = (1, 4, 6, 4)
_CODES = {"int4": (0.5, 0), "int8": (0.047, -9), "uint8": (0.047, 119), "int16": (0.00019, 0)}


class Form(NamedTuple):
    type: str | None
    partner: str | None = None  # the type of the weights; for QUANTIZE, of the result
    per_channel: bool = False


def forms(op):
    """Every form that `probe` can build, whether or not anything runs it."""
    if op in _LAYERS:
        return list(_LAYER_FORMS)
    if op in _RECURRENT:
        pairs = [("float32", "float32"), ("float32", "int8"), ("int8", "int8"), ("int16", "int8")]
        return [Form(*pair) for pair in pairs]
    if op == "QUANTIZE":
        codes = ["int8", "uint8", "int16", "int32"]
        return [Form(source, result) for source in ["float32", *codes] for result in codes]
    if op in ("DENSIFY", "CALL_ONCE", "VAR_HANDLE", "READ_VARIABLE", "IF", "WHILE", "STABLEHLO_COMPOSITE"):
        return [Form(None)]
    return [Form(type) for type in TYPES + ["int4"] * (op in ("DEQUANTIZE", "EMBEDDING_LOOKUP"))]


def probe(op, form):
    """Return a model and its inputs."""
    rng = Random(op, *form)
    if op in _LAYERS:
        layer = _layer(rng, op, _LAYER_FORMS[form])
        return layer.model(), layer.inputs(rng)
    if op in _WHOLE_GRAPHS:
        model = _WHOLE_GRAPHS[op](form.type)
    else:
        model = (_recurrent if op in _RECURRENT else _one_node)(rng, op, form)
    return model, [_values(rng, op, tensor) for tensor in model.inputs]


_LAYERS = (layers.CONV, layers.DEPTHWISE, layers.TRANSPOSED, layers.DENSE, layers.MATMUL)
_LAYER_FORMS = {
    Form(form.input, form.weights, form.per_channel): name
    for name, form in layers.FORMS.items()
    if "narrow" not in name and not form.output
}


def _layer(rng, op, form):
    if op in (layers.DENSE, layers.MATMUL):
        weights = (16, 12) if op == layers.DENSE else (12, 16)
        return layers.make_layer(rng, op, form, (3, 12), weights, (3, 16))
    options = {"padding": "SAME", "stride_h": 1, "stride_w": 1}
    if op == layers.DEPTHWISE:
        options["depth_multiplier"] = 2
    weights = (1, 3, 3, 8) if op == layers.DEPTHWISE else (8, 3, 3, 4)
    return layers.make_layer(rng, op, form, (1, 2, 3, 4), weights, (1, 2, 3, 8), **options)


_RECURRENT = [name for name, _ in _core.operators() if name.endswith(("LSTM", "RNN", "GRU", "SVDF"))]


def _recurrent(rng, op, form):
    is_float = form.type == "float32"

    def weights(*shape, type=form.partner, scale=0.004):
        tensor = var(type, shape, None if type == "float32" else (scale, 0))
        values = _values(rng, op, tensor)
        return const(values if type == "float32" else values.clip(-127, 127), tensor.quantization)

    def values(*shape, type=form.type, q=(2.0**-7, 0), **fields):
        return var("float32", shape, **fields) if is_float else var(type, shape, q, **fields)

    def state(*shape, **kind):
        return values(*shape, is_variable=True, **kind)

    steps = (1, 3) if "SEQUENCE" in op else (3, 1) if op == "GRU" else (1,)
    x, y, sides = values(*steps, 4), values(*steps, 5), 1 + op.startswith("BI")
    bias_type = {"float32": "float32", "int8": "int32", "int16": "int64"}[form.type]
    bias = weights(5, type=bias_type, scale=0.004 * 2.0**-7)
    options = {"fused_activation_function": "TANH"} | ({"time_major": False} if len(steps) > 1 else {})
    if op == "SVDF":
        in_time = weights(5, 2, type=form.partner if is_float else "int16")
        inputs = [x, weights(5, 4), in_time, bias, state(1, 10, type="int16")]
        return one_op(op, inputs, [y], rank=1, fused_activation_function="RELU")
    if op == "GRU":
        inputs = [x, weights(15, 4), None, weights(15, 5), None, weights(1, 5, type="float32")]
        return one_op(op, inputs, [y], format="circle", return_sequences=True, **options)
    if op.endswith("RNN"):
        inputs = [x, *[weights(5, 4), weights(5, 5), bias, state(1, 5)] * sides, *[None] * 3 * (sides - 1)]
        return one_op(op, inputs, [y] * sides, **options)
    gates = [*(weights(5, depth) for depth in [4] * 4 + [5] * 4), *[None] * 3, *[bias] * 4, None, None]
    states = [state(1, 5), state(1, 5, type="int16", q=(2.0**-11, 0))]
    inputs = [x, *gates * sides, *states * sides, *[None] * (4 if sides == 1 else 9)]
    between = [] if is_float else [values(0, type="int16", q=(2.0**-12, 0))] * 4 + [values(0)]
    return one_op(op, inputs, [y] * sides, intermediates=between, **options)


def _values(rng, op, tensor):
    """Codes span their type and other numbers are small. They are positive where `op` needs that."""
    if tensor.type == "bool":
        return random_values(rng, tensor)
    if tensor.type == "complex64":
        return np.asarray(random_values(rng, tensor) * np.complex64(1 + 2j))
    if op in ("SQRT", "RSQRT", "LOG", "POW", "DIV", "FLOOR_DIV", "FLOOR_MOD", "RIGHT_SHIFT", "REDUCE_PROD"):
        reals = rng.uniform(1, 5, tensor.shape)
        if tensor.quantization:
            reals = reals / tensor.quantization.scale + tensor.quantization.zero_point
        return np.asarray(reals).astype(tensor.dtype)
    if tensor.quantization or tensor.dtype.kind == "f":
        return random_values(rng, tensor)
    return np.asarray(rng.integers(-9 * (tensor.dtype.kind == "i"), 10, tensor.shape), tensor.dtype)


def _fixed_output(op, type):
    """The quantization that the runtimes demand of some results; for the others, one that fits."""
    bits = 8 * np.dtype(type).itemsize
    least = -128 * (type == "int8")
    if op in ("LOGISTIC", "SOFTMAX"):
        return 2.0 ** -min(bits, 15), least
    if op in ("TANH", "L2_NORMALIZATION"):
        return 2.0 ** (1 - bits), 128 * (type == "uint8")
    if op == "LOG_SOFTMAX":
        return 1 / 16, least + 255
    scale, zero_point = _CODES[type]
    return scale * 1.37, zero_point + 4 * (bits == 8)


def _one_node(rng, op, form):
    type = form.type
    q = None if op in ("CAST", "BITCAST", "BITWISE_XOR", "RIGHT_SHIFT") else _CODES.get(type)

    def kept(*shape):
        return var(type, shape, q)

    def rescaled(*shape):
        return var(type, shape, q and _fixed_output(op, type))

    def constant(*shape, type=type):
        return const(_values(rng, op, var(type, shape, _CODES.get(type))), q and _CODES.get(type), type)

    def number(value):
        return const(np.array(value).astype(type))

    def build(inputs, *outputs, **options):
        return one_op(op, inputs, outputs, **options)

    x, mask, floats = kept(*IMAGE), var("bool", IMAGE), var("float32", IMAGE)
    match op:
        case "CEIL" | "FLOOR" | "ROUND" | "NEG" | "SIGN" | "LOGICAL_NOT" | "ZEROS_LIKE" | "RELU6":
            return build([x], x)
        case "ABS" | "COS" | "SIN" | "ELU" | "EXP" | "LOG" | "GELU" | "HARD_SWISH" | "SQRT" | "RSQRT":
            return build([x], rescaled(*IMAGE))
        case "SQUARE" | "RELU" | "RELU_0_TO_1" | "RELU_N1_TO_1" | "LOGISTIC" | "TANH":
            return build([x], rescaled(*IMAGE))
        case "LOG_SOFTMAX" | "L2_NORMALIZATION":
            return build([x], rescaled(*IMAGE))
        case "SOFTMAX":
            return build([x], rescaled(*IMAGE), beta=1.0)
        case "LEAKY_RELU":
            return build([x], rescaled(*IMAGE), alpha=0.2)
        case "FAKE_QUANT":
            return build([x], x, min=-1.0, max=2.0, num_bits=8)
        case "RFFT2D":
            return build([kept(2, 4), [2, 4]], var("complex64", (2, 3)))
        case "CAST" | "DEQUANTIZE" | "REAL" | "IMAG" | "COMPLEX_ABS":
            return build([constant(*IMAGE) if type == "int4" else x], floats)
        case "QUANTIZE":
            wide = (0.001, 0)
            source = var(type, IMAGE, wide if type == "int32" else q)
            result = wide if form.partner == "int32" else _fixed_output(op, form.partner)
            return build([source], var(form.partner, IMAGE, result))
        case "ADD" | "SUB" | "MUL" | "DIV" | "SQUARED_DIFFERENCE" | "ADD_N":
            return build([x, x], rescaled(*IMAGE))
        case "PRELU":
            return build([x, constant(1, 1, 4, type="int8" if type == "int16" else type)], rescaled(*IMAGE))
        case "ATAN2" | "BITWISE_XOR" | "FLOOR_DIV" | "FLOOR_MOD" | "MAXIMUM" | "MINIMUM" | "POW":
            return build([x, x], x)
        case "RIGHT_SHIFT" | "LOGICAL_AND" | "LOGICAL_OR":
            return build([x, x], x)
        case "EQUAL" | "NOT_EQUAL" | "LESS" | "LESS_EQUAL" | "GREATER" | "GREATER_EQUAL":
            return build([x, x], mask)
        case "SELECT" | "SELECT_V2":
            return build([mask, x, x], x)
        case "MEAN" | "SUM" | "REDUCE_PROD":
            return build([x, [1, 2] if op == "MEAN" else [1]], rescaled(1, *(6,) * (op != "MEAN"), 4))
        case "REDUCE_MAX" | "REDUCE_MIN" | "REDUCE_ANY" | "REDUCE_ALL":
            return build([x, [1]], kept(1, 6, 4))
        case "ARG_MAX" | "ARG_MIN":
            return build([x, 2], var("int32", (1, 4, 4)), output_type="int32")
        case "CUMSUM":
            return build([x, 1], rescaled(*IMAGE))
        case "TOPK_V2":
            return build([x, 2], kept(1, 4, 6, 2), var("int32", (1, 4, 6, 2)))
        case "SEGMENT_SUM":
            return build([kept(4, 3), [0, 0, 1, 1]], kept(2, 3))
        case (
            "UNSORTED_SEGMENT_SUM" | "UNSORTED_SEGMENT_PROD" | "UNSORTED_SEGMENT_MAX" | "UNSORTED_SEGMENT_MIN"
        ):
            return build([kept(4, 3), [1, 0, -1, 1], 3], kept(3, 3))
        case "LOCAL_RESPONSE_NORMALIZATION":
            return build([x], x, radius=4, bias=1.0, alpha=0.5, beta=0.5)
        case "INSTANCE_NORM":
            return build([x, constant(4), constant(4)], x, epsilon=1e-3, format="circle")
        case "ROPE":
            return build([x, constant(1, 1, 1, 4), constant(1, 1, 1, 4)], x, format="circle")
        case "RMS_NORM":
            return build([x, constant(4)], x, epsilon=1e-3, format="circle")
        case "AVERAGE_POOL_2D" | "MAX_POOL_2D" | "L2_POOL_2D":
            window = {"filter_height": 2, "filter_width": 3, "stride_h": 2, "stride_w": 2}
            return build([x], kept(1, 2, 3, 4), padding="SAME", **window)
        case "RESIZE_BILINEAR" | "RESIZE_NEAREST_NEIGHBOR":
            return build([x, [5, 4]], kept(1, 5, 4, 4))
        case "NON_MAX_SUPPRESSION_V4" | "NON_MAX_SUPPRESSION_V5":
            soft = op.endswith("5")
            outputs = [var("int32", (3,)), *[var("float32", (3,))] * soft, var("int32", ())]
            return build([kept(9, 4), kept(9), 3, 0.5, -9.0, *[0.0] * soft], *outputs)
        case "TFLite_Detection_PostProcess":
            outputs = [var("float32", shape) for shape in [(1, 2, 4), (1, 2), (1, 2), (1,)]]
            anchors = np.abs(constant(9, 4).data) if q is None else np.full((9, 4), q[1] + 20, type)
            options = dict.fromkeys(["y_scale", "x_scale", "h_scale", "w_scale"], 5.0)
            options |= {"num_classes": 3, "max_detections": 2, "max_classes_per_detection": 1}
            options |= {"nms_score_threshold": -9.0, "nms_iou_threshold": 0.9}
            return build([kept(1, 9, 4), kept(1, 9, 3), const(anchors, q)], *outputs, **options)
        case "CONV_3D" | "CONV_3D_TRANSPOSE":
            volume, weights = kept(1, 2, 2, 3, 2), constant(2, 2, 2, 2, 2)
            inputs = [volume, weights] if op == "CONV_3D" else [list(volume.shape), weights, volume]
            return build(inputs, volume, padding="SAME", stride_d=1, stride_h=1, stride_w=1)
        case "Convolution2DTransposeBias":
            inputs = [kept(1, 2, 3, 4), constant(4, 2, 2, 4), constant(4)]
            return build(inputs, x, padding="SAME", stride_h=2, stride_w=2)
        case "BATCH_TO_SPACE_ND":
            return build([kept(4, 2, 3, 4), [2, 2], [[0, 0], [0, 0]]], x)
        case "SPACE_TO_BATCH_ND":
            return build([x, [2, 2], [[1, 1], [0, 0]]], kept(4, 3, 3, 4))
        case "DEPTH_TO_SPACE":
            return build([x], kept(1, 8, 12, 1), block_size=2)
        case "SPACE_TO_DEPTH":
            return build([x], kept(1, 2, 3, 16), block_size=2)
        case "BITCAST":
            return build([x], var(f"uint{8 * x.dtype.itemsize}", IMAGE))
        case "BROADCAST_ARGS":
            return build([number([2, 1]), number([3])], var(type, (2,)))
        case "BROADCAST_TO":
            return build([kept(6, 1), list(IMAGE)], x)
        case "CONCATENATION":
            return build([x, x], kept(1, 4, 12, 4), axis=2)
        case "DILATE":
            return build([kept(3, 2), [2, 3], constant()], kept(5, 4))
        case "DYNAMIC_UPDATE_SLICE":
            return build([kept(4, 5), kept(2, 3), [1, 2]], kept(4, 5))
        case "EMBEDDING_LOOKUP":
            table = const(constant(5, 8).data, q and (q[0], 0), type)
            return build(
                [[4, 0, 2], table],
                kept(3, 8) if type not in ("int4", "int8", "uint8") else var("float32", (3, 8)),
            )
        case "EXPAND_DIMS":
            return build([kept(4, 6, 4), 0], x)
        case "RESHAPE":
            return build([x, [24, 4]], kept(24, 4))
        case "SQUEEZE":
            return build([x], kept(4, 6, 4), squeeze_dims=(0,))
        case "FILL":
            return build([[2, 3], kept()], kept(2, 3))
        case "GATHER":
            return build([x, [5, 0]], kept(1, 4, 2, 4), axis=2)
        case "GATHER_ND":
            return build([x, [[0, 3], [0, 1]]], kept(2, 6, 4))
        case "MATRIX_DIAG":
            return build([kept(2, 3)], kept(2, 3, 3))
        case "MATRIX_SET_DIAG":
            return build([x, kept(1, 4, 4)], x)
        case "PAD" | "PADV2" | "MIRROR_PAD":
            inputs = [x, [[0, 0], [1, 0], [0, 2], [0, 0]], *[constant()] * (op == "PADV2")]
            return build(inputs, kept(1, 5, 8, 4))
        case "ONE_HOT":
            return build([[2, 0], 3, kept(), kept()], kept(2, 3), axis=-1)
        case "PACK":
            return build([kept(6, 4)] * 2, kept(6, 2, 4), axis=1, values_count=2)
        case "UNPACK":
            return build([kept(6, 2, 4)], kept(6, 4), kept(6, 4), axis=1, num=2)
        case "RANGE":
            return build([number(1), number(7), number(2)], var(type, (3,)))
        case "RANK":
            return build([x], var("int32", ()))
        case "SHAPE":
            return build([x], var("int32", (4,)), out_type="int32")
        case "REVERSE_SEQUENCE":
            return build([kept(2, 5), [3, 4]], kept(2, 5), seq_dim=1, batch_dim=0)
        case "REVERSE_V2":
            return build([x, [2]], x)
        case "SCATTER_ND":
            return build([[[2], [0]], kept(2, 4), [3, 4]], kept(3, 4))
        case "SPARSE_TO_DENSE":
            return build([[1, 3], [5], kept(2), kept()], kept(5))
        case "SLICE":
            return build([x, [0, 1, 2, 0], [1, 2, 3, 4]], kept(1, 2, 3, 4))
        case "STRIDED_SLICE":
            return build([x, [0, 1, 0, 0], [1, 3, 6, 4], [1, 1, 2, 1]], kept(1, 2, 3, 4))
        case "SPLIT":
            return build([2, x], *[kept(1, 4, 3, 4)] * 2, num_splits=2)
        case "SPLIT_V":
            return build([x, [2, 4], 2], kept(1, 4, 2, 4), kept(1, 4, 4, 4), num_splits=2)
        case "TILE":
            return build([kept(2, 3), [2, 2]], kept(4, 6))
        case "TRANSPOSE":
            return build([x, [0, 3, 1, 2]], kept(1, 4, 4, 6))
        case "UNIQUE":
            return build([kept(40)], kept(1), var("int32", (40,)), idx_out_type="int32")
        case "WHERE":
            return build([kept(3, 4)], var("int64", (1, 2)))
    raise NotImplementedError(f"no probe for {op}")


def _doubling():
    builder = Builder()
    x, y = builder.input("float32", (1,)), builder.tensor("float32", (1,))
    builder.node("ADD", [x, x], [y])
    return builder.subgraph([y])


def _caller(op, *callees, **options):
    main = Builder()
    condition = [main.input("bool", (1,))] if op == "IF" else []
    x, y = main.input("float32", (1,)), main.tensor("float32", (1,))
    main.node(op, [*condition, x], [y], **options)
    return Model((main.subgraph([y]), *callees))


def _loop(_):
    condition = Builder()
    x, square, more = (
        condition.input("float32", (1,)),
        condition.tensor("float32", (1,)),
        condition.tensor("bool", (1,)),
    )
    condition.node("MUL", [x, x], [square])
    condition.node("LESS", [square, condition.constant(np.float32([99]))], [more])
    return _caller(
        "WHILE", condition.subgraph([more]), _doubling(), cond_subgraph_index=1, body_subgraph_index=2
    )


def _variable(type):
    type = type or "float32"
    main = Builder()
    x, y, handle = main.input(type, (3,)), main.tensor(type, (3,)), main.tensor("resource", ())
    main.node("CALL_ONCE", [], [], init_subgraph_index=1)
    main.node("VAR_HANDLE", [], [handle], container="probe", shared_name="v")
    main.node("ASSIGN_VARIABLE", [handle, x], [])
    main.node("READ_VARIABLE", [handle], [y])
    setup = Builder()
    handle = setup.tensor("resource", ())
    setup.node("VAR_HANDLE", [], [handle], container="probe", shared_name="v")
    setup.node("ASSIGN_VARIABLE", [handle, setup.constant(np.ones(3, type))], [])
    return Model((main.subgraph([y]), setup.subgraph([])))


def _densify(_):
    return load(bindings.pack(bindings.sparse_model()))


_WHOLE_GRAPHS = {
    **dict.fromkeys(["ASSIGN_VARIABLE", "CALL_ONCE", "READ_VARIABLE", "VAR_HANDLE"], _variable),
    "IF": lambda _: _caller("IF", _doubling(), _doubling(), then_subgraph_index=1, else_subgraph_index=2),
    "WHILE": _loop,
    "DENSIFY": _densify,
    "STABLEHLO_COMPOSITE": lambda _: _caller(
        "STABLEHLO_COMPOSITE",
        _doubling(),
        name="probe.double",
        composite_attributes=b"\0\0\1\0\0$\1",
        decomposition_subgraph_index=1,
    ),
}
