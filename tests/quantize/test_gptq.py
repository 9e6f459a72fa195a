"""`rounding="gptq"`: its algebra against plain derivations, and its results against rounding to nearest."""

import itertools
import struct
from dataclasses import replace

import numpy as np
import pytest

import requant as rq
from requant._cli import main
from requant._model import Signature, refit_metadata
from requant._quantize import frontier, gptq, moments
from requant._quantize.layer import Grid
from requant._quantize.moments import LayerInput, Moments
from requant._quantize.objective import Objective
from requant._quantize.quantizer import Quantizer
from requant._quantize.unfold import Unfolding
from requant._runtime.instance import Instance
from support.check import sqnr_db, target_warns
from support.quantizing import Network, assert_litert_agrees, images, predict
from support.shared import shared

IMAGE = (1, 9, 8, 4)


def correlated(rng, count, shape):
    """Samples that lie near a few directions, off centre, as real activations do."""
    basis = rng.standard_normal((4, np.prod(shape)))
    values = rng.standard_normal((count, 4)) @ basis + 0.2 * rng.standard_normal((count, basis.shape[1])) + 1
    return values.reshape(count, *shape).astype(np.float32)


def smooth(rng, count, shape=IMAGE):
    """Images in which neighbouring pixels and channels are alike."""
    values = rng.standard_normal((count, *shape))
    return (values.cumsum(axis=2).cumsum(axis=3).cumsum(axis=4) / 8).astype(np.float32)


def layer(net, op, x, kernel, shape, weights=None, **options):
    """Add a layer with random weights and a bias, and return its result."""
    weights = net.floats(net.rng.standard_normal(kernel) / 4) if weights is None else weights
    bias = net.floats(net.rng.standard_normal(shape[-1]))
    if op == "TRANSPOSE_CONV":
        return net.op(op, [net.constant(np.array(shape, np.int32)), weights, x, bias], shape, **options)
    return net.op(op, [x, weights, bias], shape, **options)


def dense(net, x, units, weights=None, activation="NONE"):
    kernel = units, net.tensors[x].shape[-1]
    return layer(net, "FULLY_CONNECTED", x, kernel, (1, units), weights, fused_activation_function=activation)


def perceptron(rng, *widths):
    net = Network(rng, (1, widths[0]))
    x = net.x
    for units in widths[1:-1]:
        x = dense(net, x, units, activation="RELU")
    return net.model([dense(net, x, widths[-1])])


def first_layer(model, data):
    return Quantizer(model, rq.calibrate(model, data)).plan().layers[0, 0]


def both(model, calibration, **options):
    """Return the model rounded to nearest and by gptq, by default with 4-bit weights."""
    options = {"weight_bits": 4} | options
    return [rq.quantize(model, calibration, rounding=method, **options) for method in ("nearest", "gptq")]


def gain_db(model, models, data):
    nearest, ours = (sqnr_db(predict(model, data), predict(quantized, data)) for quantized in models)
    return ours - nearest


def weights_of(model):
    return [tensor for tensor in model.tensors if tensor.type == "int4"]


def constants(model):
    return sorted((t.type, t.shape) for t in model.tensors if t.data is not None)


def causes(model):
    return {finding.cause for finding in rq.lint(model)}


# The algebra


def window(stride, padding, dilation=None):
    options = {"stride_h": stride[0], "stride_w": stride[1], "padding": padding}
    return options | (
        {"dilation_h_factor": dilation[0], "dilation_w_factor": dilation[1]} if dilation else {}
    )


KINDS = {
    "dense": ("FULLY_CONNECTED", (6, 32), (9, 6), {}),
    "same": ("CONV_2D", (6, 3, 2, 4), (1, 9, 8, 6), window((1, 1), "SAME")),
    "strided": ("CONV_2D", (6, 3, 3, 4), (1, 5, 3, 6), window((2, 3), "SAME")),
    "dilated": ("CONV_2D", (6, 3, 2, 4), (1, 5, 5, 6), window((1, 1), "VALID", (2, 3))),
    "dilated same": ("CONV_2D", (6, 2, 3, 4), (1, 5, 8, 6), window((2, 1), "SAME", (3, 2))),
    "grouped": ("CONV_2D", (6, 3, 3, 2), (1, 4, 3, 6), window((2, 2), "VALID")),
    "depthwise": ("DEPTHWISE_CONV_2D", (1, 3, 3, 4), (1, 5, 4, 4), window((2, 2), "SAME")),
    "multiplier": ("DEPTHWISE_CONV_2D", (1, 3, 3, 8), (1, 9, 8, 8), window((1, 1), "SAME", (2, 1))),
    "transposed": ("TRANSPOSE_CONV", (6, 3, 4, 4), (1, 18, 16, 6), window((2, 2), "SAME")),
    "transposed odd": ("TRANSPOSE_CONV", (6, 5, 4, 4), (1, 17, 22, 6), window((2, 3), "SAME")),
    "transposed valid": ("TRANSPOSE_CONV", (6, 3, 2, 4), (1, 19, 9, 6), window((2, 1), "VALID")),
}


def single(rng, kind):
    op, kernel, shape, options = KINDS[kind]
    net = Network(rng, IMAGE)
    if op == "DEPTHWISE_CONV_2D":
        options = options | {"depth_multiplier": kernel[-1] // IMAGE[-1]}
    return net.model([layer(net, op, net.x, kernel, shape, **options)])


@pytest.mark.parametrize("kind", KINDS)
def test_weights_times_the_unfolded_input_are_what_the_node_computes(rng, kind):
    model, data = single(rng, kind), smooth(rng, 2)
    planned, expected = first_layer(model, data), rq.Interpreter(model).invoke(data[0])[0]
    unfold = Unfolding(planned, IMAGE, expected.shape)
    rows = unfold(data[0], np.arange(unfold.positions))
    by_group = rows @ planned.rows.reshape(unfold.groups, -1, rows.shape[2]).swapaxes(1, 2)
    actual = by_group.swapaxes(0, 1).reshape(expected.shape) + planned.bias
    np.testing.assert_allclose(actual, expected, atol=1e-4)


class Regression:
    """A dense layer whose input was disturbed, and its ridge regression written out as one least squares."""

    def __init__(self, rng, columns, rows=300):
        exact = correlated(rng, rows // 2, (columns,))
        seen = (0.9 * exact + 0.1 * rng.standard_normal(exact.shape)).astype(np.float32)
        self.layer = first_layer(perceptron(rng, columns, 5), exact)
        gathered = Moments()
        gathered.observe(self.layer, lambda _: LayerInput(seen, exact, ()), 2)  # so that the halves agree
        seen, exact = np.tile(seen, (2, 1)), np.tile(exact, (2, 1))
        self.objective = Objective(gathered, has_bias=True)

        # The unknowns are a channel's weights and the shift of its bias.
        x, weights = seen.astype(np.float64), self.layer.rows.astype(np.float64)
        variance = (np.square(x).mean(axis=0) - rows / (rows + 2) * np.square(x.mean(axis=0))).mean()
        prior = np.diag(np.sqrt([*[(0.01 * rows + columns) * 1.001 * variance] * columns, 2]))
        self.design = np.vstack([np.column_stack([x, np.ones(rows)]), prior])
        self.wanted = np.vstack([exact @ weights.T, prior @ np.vstack([weights.T, np.zeros(5)])])

    def solve(self, fixed):
        """Return all unknowns [unknown, channel], given the values of some."""
        solution = np.zeros((self.design.shape[1], 5))
        for column, values in fixed.items():
            solution[column] = values
        free = [column for column in range(len(solution)) if column not in fixed]
        solution[free] = np.linalg.lstsq(self.design[:, free], self.wanted - self.design @ solution, None)[0]
        return solution

    def cost(self, rows):
        return np.square(self.design @ self.solve(dict(enumerate(rows.T))) - self.wanted).sum(axis=0)

    def grid(self, scale):
        scales = self.objective.arranged(np.full((5, 1), scale, np.float32))
        return Grid(scales, np.zeros_like(scales))


def test_the_refit_is_the_least_squares_solution(rng, monkeypatch):
    monkeypatch.setattr(moments, "_PIECE_VALUES", 1)  # so that the sums are taken in several pieces
    problem = Regression(rng, 12, rows=5000)
    expected, objective = problem.solve({}), problem.objective
    np.testing.assert_allclose(objective.refitted, expected[:-1].T, atol=1e-5)
    np.testing.assert_allclose(objective.bias_shift(objective.refitted), expected[-1], atol=1e-4)


def test_a_drift_that_is_only_noise_is_not_fitted(rng):
    """Least squares would move the weights by about noise / sqrt(rows), which is 0.01 here."""
    exact = rng.standard_normal((100, 64)).astype(np.float32)
    seen = exact + 0.05 * rng.standard_normal(exact.shape).astype(np.float32)
    planned, gathered = first_layer(perceptron(rng, 64, 64), exact), Moments()
    gathered.observe(planned, lambda call: LayerInput(seen[call], exact[call], ()), 100)
    assert np.std(Objective(gathered, has_bias=True).refitted - planned.rows) < 0.001


@pytest.mark.parametrize("columns", [1, 7, 70])
def test_rounding_in_order_is_the_optimal_brain_quantizer(rng, columns):
    """That rounds one weight, solves again for all that are left, and so on."""
    problem, scale, fixed = Regression(rng, columns), 0.125, {}
    x = problem.design[:300, :-1]
    for column in np.argsort(300 / 302 * np.square(x.mean(axis=0)) - np.square(x).mean(axis=0)):
        fixed[column] = np.rint(problem.solve(fixed)[column] / scale) * scale
    codes = problem.objective.round_in_order(problem.layer.nearest, problem.grid(scale))
    np.testing.assert_array_equal(problem.objective.rows(codes) * scale, problem.solve(fixed)[:-1].T)


def test_descent_ends_where_no_one_code_and_no_scale_is_better(rng):
    problem, scale = Regression(rng, 70), 0.125
    objective = problem.objective
    codes = objective.arranged(np.zeros((5, 70), np.float32))
    for _ in range(100):
        objective.descend(problem.layer.nearest, problem.grid(scale), codes)
    rows = objective.rows(codes)
    least = problem.cost(rows * scale)
    for column, move in itertools.product(range(70), (-1, 1)):
        assert (problem.cost((rows + move * (np.arange(70) == column)) * scale) > least * (1 - 1e-6)).all()
    best = objective.best_scales(codes)[:, None]
    for factor in (0.999, 1.001):
        assert (problem.cost(rows * best * factor) > problem.cost(rows * best)).all()


# Whole models


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("weights", ["per_channel", "per_tensor"])
def test_every_kind_of_layer_gains_on_unseen_data(rng, kind, weights):
    model, data = single(rng, kind), smooth(rng, 96)
    calibration = rq.calibrate(model, data, keep=96)
    # A transposed convolution has only 8-bit weights, whose error int8 activations would hide.
    options = {"weight_bits": 8, "activations": "int16"} if kind.startswith("transposed") else {}
    assert gain_db(model, both(model, calibration, weights=weights, **options), smooth(rng, 64) * 0.6) > 1


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"equalize": True, "weights": "per_tensor"},
        {"bias_correction": True, "ranges": "mse"},
        {"io": "float"},
        {"io": "uint8"},
        {"overrides": {"node:1": "float"}},
        {"activations": "dynamic"},
        {"activations": "dynamic", "weight_bits": 8},
        {"activations": "float"},
        {"activations": "int16"},
        {"activations": "int16", "weight_bits": 8},
        {"activations": "uint8", "weight_bits": 8},
    ],
    ids=str,
)
def test_it_combines_with_other_options(rng, options):
    model, data = perceptron(rng, 32, 24, 24, 8), correlated(rng, 400, (32,))
    nearest, ours = both(model, rq.calibrate(model, data, keep=200), **options)
    assert gain_db(model, (nearest, ours), data) > 0.5
    assert constants(ours) == constants(nearest)
    assert causes(ours) <= causes(nearest)
    assert_litert_agrees(ours, [data[:1]])


def test_the_result_is_deterministic_and_survives_saving_the_calibration(rng, tmp_path):
    model, data = single(rng, "same"), smooth(rng, 400)  # more rows than are used
    calibration = rq.calibrate(model, data, keep=400)
    calibration.save(tmp_path / "calibration.npz")
    loaded = rq.Calibration.load(tmp_path / "calibration.npz")
    assert both(model, calibration)[1].to_bytes() == both(model, loaded)[1].to_bytes()


def test_it_needs_kept_samples(rng):
    model = perceptron(rng, 4, 4)
    with pytest.raises(ValueError, match="keep="):
        rq.quantize(model, rq.calibrate(model, correlated(rng, 8, (4,))), rounding="gptq")


@pytest.mark.parametrize("keep", [1, 2, 7])
@pytest.mark.parametrize("is_white", [False, True])
def test_few_samples_are_not_overfitted(rng, keep, is_white):
    """White inputs are the worst case: all that the samples seem to show is chance."""
    model = perceptron(rng, 128, 96, 64)
    data = rng.standard_normal((300, 128)).astype(np.float32) if is_white else correlated(rng, 300, (128,))
    with pytest.warns(UserWarning, match=f"only {keep} kept sample"):
        models = both(model, rq.calibrate(model, data, keep=keep))
    assert gain_db(model, models, data) > 0


def test_dead_and_repeated_inputs_keep_their_weights(rng):
    model, data = perceptron(rng, 16, 8), correlated(rng, 64, (16,))
    data[:, :4], data[:, 5] = 0, data[:, 4]
    models = both(model, rq.calibrate(model, data, keep=64))
    [codes], original = weights_of(models[1]), model.tensors[model.nodes[0].inputs[1]].data
    steps = codes.quantization.scales[:, None]
    error = codes.data * steps - original.clip(-7 * steps, 7 * steps)
    assert (np.abs(error[:, :4]) < steps).all()
    assert gain_db(model, models, data) > 3


def test_a_layer_that_the_samples_never_reach_is_still_rounded_well(rng):
    net = Network(rng, (1, 8))
    dead = net.op("MUL", [net.x, net.floats(np.zeros(8))])
    model = net.model([dense(net, dead, 8), dense(net, net.x, 8)])
    ours = both(model, rq.calibrate(model, correlated(rng, 32, (8,)), keep=32))[1]
    codes = weights_of(ours)[0]
    assert sqnr_db(model.tensors[codes.index].data, codes.quantization.dequantize(codes.data)) > 18


def test_weights_that_lie_on_the_grid_stay_there(rng, monkeypatch):
    net, codes = Network(rng, (1, 16)), rng.integers(-7, 8, (8, 16))
    codes[:, 0] = 7
    model = net.model([dense(net, net.x, 8, net.floats(codes / 8))])
    calibration = rq.calibrate(model, correlated(rng, 64, (16,)), keep=64)
    monkeypatch.setattr(gptq.Lockstep, "is_as_close_as", lambda *_: True)  # or chance may choose nearest
    ours = rq.quantize(model, calibration, weight_bits=4, rounding="gptq")
    np.testing.assert_array_equal(weights_of(ours)[0].data, codes)


def test_weights_of_an_unrolled_loop_are_stored_once(rng):
    net = Network(rng, (1, 24))
    x, weights = net.x, net.floats(rng.standard_normal((24, 24)) / 5)
    for _ in range(3):
        x = dense(net, dense(net, x, 24, weights, "RELU"), 24)
    model, data = net.model([x]), correlated(rng, 300, (24,))
    models = both(model, rq.calibrate(model, data, keep=150))
    assert len(weights_of(models[1])) == 4
    assert gain_db(model, models, data) > 3


def test_layers_that_are_too_wide_are_named(rng, monkeypatch):
    monkeypatch.setattr(gptq, "MAX_COLUMNS", 16)
    model, data = perceptron(rng, 17, 16, 8), correlated(rng, 64, (17,))
    with pytest.warns(UserWarning, match="weights of node 0 to nearest: .* limit of 16"):
        nearest, ours = both(model, rq.calibrate(model, data, keep=64))
    assert [a == b for a, b in zip(weights_of(nearest), weights_of(ours), strict=True)] == [True, False]


def test_nearest_is_taken_if_it_does_better(rng, monkeypatch):
    def spoiled(users, *_):
        return [user.encode(0 * user.rows, user.grid(user.rows, user.bias), user.bias) for user in users]

    monkeypatch.setattr(gptq, "round_for_output", spoiled)
    model = perceptron(rng, 8, 8)
    with pytest.warns(UserWarning, match="all weights to nearest"):
        nearest, ours = both(model, rq.calibrate(model, correlated(rng, 16, (8,)), keep=16))
    assert ours.subgraphs == nearest.subgraphs


def nodes_run(monkeypatch, model, calibration):
    counts, invoke = [], Instance.invoke

    def counting(instance, *arguments, **keywords):
        counts.append(len(instance.model.nodes))
        return invoke(instance, *arguments, **keywords)

    monkeypatch.setattr(Instance, "invoke", counting)
    rq.quantize(model, calibration, weight_bits=4, rounding="gptq")
    return sum(counts)


def test_each_node_runs_once_for_each_sample_and_model(rng, monkeypatch):
    """The models are the float one, the one being rounded, and the nearest that it is held against."""
    model = perceptron(rng, *[16] * 13)
    assert (
        nodes_run(monkeypatch, model, rq.calibrate(model, correlated(rng, 20, (16,)), keep=20)) == 3 * 12 * 20
    )


def test_samples_are_dropped_where_their_tensors_exceed_the_limit(rng, monkeypatch):
    monkeypatch.setattr(frontier, "MAX_LIVE_BYTES", 20 * 64 * 4)
    model, data = perceptron(rng, 8, 64, 8), correlated(rng, 60, (8,))
    calibration = rq.calibrate(model, data, keep=60)
    assert gain_db(model, both(model, calibration), data) > 1
    assert nodes_run(monkeypatch, model, calibration) == 2 * 21 + 2 * 2 * 60


def test_state_that_is_fed_back_reaches_the_layers(rng):
    """The data has zeros for the state, which would teach nothing."""
    net = Network(rng, (1, 4))
    state = net.input("float32", (1, 32), name="state")
    summed = net.op("ADD", [dense(net, net.x, 32), net.op("MUL", [state, net.floats(0.8)])], name="next")
    model = net.model([dense(net, state, 16), summed])
    clips = rq.Sequences(
        list(rng.standard_normal((12, 20, 4)).astype(np.float32)), feedback={"next": "state"}
    )
    codes = [weights_of(quantized)[1] for quantized in both(model, rq.calibrate(model, clips, keep=12))]
    states = np.concatenate([outputs[1] for outputs in predict(model, clips)])
    exact = states @ model.tensors[codes[0].index].data.T
    nearest, ours = (
        np.var(exact - states @ c.quantization.dequantize(c.data).T, axis=0).sum() for c in codes
    )
    assert ours < nearest / 4


def test_blocks_and_matrix_products_gain(rng):
    net = Network(rng, (1, 64))
    hidden = dense(net, net.x, 64, activation="RELU")
    model = net.model([net.op("BATCH_MATMUL", [hidden, net.floats(rng.standard_normal((64, 8)))], (1, 8))])
    data = correlated(rng, 400, (64,))
    calibration = rq.calibrate(model, data, keep=200)
    with target_warns("BATCH_MATMUL"):  # which has no blocks
        nearest, ours = both(model, calibration, activations="dynamic", weights="block:32")
    assert weights_of(ours)[0].quantization.block_size == 32
    assert gain_db(model, (nearest, ours), data) > 3
    assert weights_of(nearest)[1] != weights_of(ours)[1]


def two_signatures(rng):
    """Both apply the same weights, and the second some of its own after them."""
    values, graphs = rng.standard_normal((24, 24)) / 5, []
    for has_more in (False, True):
        net = Network(rng, (1, 24))
        x = dense(net, net.x, 24, net.floats(values))
        graphs.append(net.subgraph([dense(net, x, 8) if has_more else x]))
    signatures = [
        Signature(key, n, {"x": graphs[n].inputs[0]}, {"y": graphs[n].outputs[0]})
        for n, key in enumerate("ab")
    ]
    return rq.Model(tuple(graphs), tuple(signatures))


def test_weights_that_signatures_share_serve_the_data_of_both(rng):
    model, data = two_signatures(rng), {key: correlated(rng, 200, (24,)) for key in "ab"}
    a, b = (rq.calibrate(model, x, signature=key, keep=100) for key, x in data.items())
    nearest, ours = both(model, a | b)
    first, second = (graph.tensors[graph.nodes[0].inputs[1]] for graph in ours.subgraphs)
    assert first.data is second.data
    for key, x in data.items():
        exact, *others = (rq.Interpreter(m).predict(x, signature=key) for m in (model, nearest, ours))
        assert sqnr_db(exact, others[1]) > sqnr_db(exact, others[0]) + 3


def test_weights_that_a_signature_without_samples_reads_stay_nearest(rng):
    model, data = two_signatures(rng), correlated(rng, 100, (24,))
    calibration = rq.calibrate(model, data, signature="a") | rq.calibrate(
        model, data, signature="b", keep=100
    )
    with pytest.warns(UserWarning, match="node 0, node 0 of subgraph 1 to nearest: .* no samples"):
        nearest, ours = both(model, calibration)
    assert ours.subgraphs[0] == nearest.subgraphs[0]
    assert ours.subgraphs[1] != nearest.subgraphs[1]


def test_a_stream_through_resource_variables_gains(rng):
    model = rq.load(shared("cases/streaming-state/float.tflite"))
    frames = rng.standard_normal((400, *model.inputs[0].shape)).cumsum(axis=-1).astype(np.float32)
    with target_warns("stay in float"):
        models = both(model, rq.calibrate(model, frames, stream=True, keep=400))
    exact, nearest, ours = (rq.Interpreter(m).predict(frames, stream=True) for m in (model, *models))
    assert sqnr_db(exact, ours) > sqnr_db(exact, nearest) + 2


@pytest.mark.parametrize("equalize", [False, True])
def test_compare_knows_refitted_weights_from_other_weights(equalize):
    model = rq.load(shared("corpus/models/kws_dscnn_hybrid.tflite")).dequantized()
    x = images("kws_test", 64, 1)[0]
    ours = both(model, rq.calibrate(model, x, keep=64), weights="per_tensor", equalize=equalize)[1]
    assert "weights-differ" not in {finding.cause for finding in rq.compare(model, ours, x).findings}
    weights = model.tensors[model.nodes[2].inputs[1]]
    tensors = [replace(t, data=t.data * np.float32(1.5)) if t is weights else t for t in model.tensors]
    other = replace(model, subgraphs=(replace(model.subgraphs[0], tensors=tensors),))
    assert "weights-differ" in {finding.cause for finding in rq.compare(other, ours, x).findings}


def test_the_metadata_entry_has_the_documented_form(rng):
    net, weights = Network(rng, (1, 2)), np.array([[0.5, -2], [0.25, 1]], np.float32)
    model = net.model([dense(net, net.x, 2, net.floats(weights))])
    ours = both(model, rq.calibrate(model, correlated(rng, 32, (2,)), keep=32))[1]
    assert ours.metadata["requant.refit"] == struct.pack("<if", 1, 3.75)
    assert refit_metadata.was_refitted_from(ours, weights)
    assert not refit_metadata.was_refitted_from(ours, weights * 1.001)
    for entry in (struct.pack("<if", 2, 3.75), struct.pack("<if", 1, 3.75)[:-1]):
        assert not refit_metadata.was_refitted_from(replace(ours, metadata={"requant.refit": entry}), weights)


@pytest.mark.parametrize(("name", "least_db"), [("resnet8", 17), ("resnet_large", 18)])
def test_residual_networks_keep_their_accuracy_with_four_bits(name, least_db):
    model = rq.load(shared(f"corpus/models/{name}_f32.tflite"))
    calibration = rq.calibrate(model, images("cifar10_calibration", 200, 1)[0], keep=200)
    nearest, ours = both(model, calibration)
    x, y = images("cifar10_test", 1000, 1)
    scores = predict(ours, x)
    assert sqnr_db(predict(model, x), scores) > least_db
    assert (scores.argmax(axis=1) == y).mean() >= 0.86
    assert causes(ours) <= causes(nearest)
    assert_litert_agrees(ours, [x[:1]])


def test_the_command_keeps_samples_by_itself(rng, tmp_path):
    model, data = perceptron(rng, 16, 8), correlated(rng, 40, (16,))
    paths = [str(tmp_path / name) for name in ("float.tflite", "samples.npy", "ours.tflite")]
    model.save(paths[0])
    np.save(paths[1], data)
    assert main(["quantize", *paths[:2], "-o", paths[2], "--weight-bits", "4", "--rounding", "gptq"]) == 0
    assert weights_of(rq.load(paths[2])) == weights_of(both(model, rq.calibrate(model, data, keep=40))[1])
