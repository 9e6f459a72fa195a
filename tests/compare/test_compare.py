"""The report's figures, against NumPy on LiteRT's tensors."""

import tracemalloc

import numpy as np
import pytest

import requant as rq
from requant._model import Builder
from support import oracle
from support.graphs import one_op, var
from support.perceptron import build, digits, trained_layers
from support.shared import shared

SAMPLE = rq.samples.digits()
MODELS = SAMPLE.float_model, SAMPLE.int8_model


def sqnr(expected, actual, axis=None):
    with np.errstate(divide="ignore", invalid="ignore"):
        noise = np.square(actual - expected).sum(axis)
        return np.where(noise == 0, np.inf, 10 * np.log10(np.square(expected).sum(axis) / noise))


def encode(values, tensor):
    if (q := tensor.quantization) is None or tensor.type == "float32":
        return np.float32(values)
    limits = np.iinfo(tensor.dtype)
    codes = np.rint(np.float32(values) / np.float32(q.scale)) + q.zero_point
    return codes.clip(limits.min, limits.max).astype(tensor.dtype)


def decode(values, tensor):
    if (q := tensor.quantization) is None or tensor.type == "float32":
        return np.float64(values)
    return (np.float64(values) - q.zero_point) * q.scale


def litert_tensors(model, x):
    """Return a function from a tensor's index to its real values in all samples, each from a fresh state."""
    calls = [[encode(sample.reshape(model.inputs[0].shape), model.inputs[0])] for sample in x]
    groups = [[call] for call in calls] if any(t.is_variable for t in model.tensors) else [calls]
    runs = [run for group in groups for run in oracle.run(model.to_bytes(), group, keep_tensors=True)]
    return lambda index: decode([run.tensors[index] for run in runs], model.tensors[index])


@pytest.mark.parametrize(
    ("reference", "candidate", "data", "divisor"),
    [
        ("resnet8_f32", "resnet8_int8", "cifar10", 1),
        ("cifar10_cnn_f32", "cifar10_cnn_int8", "cifar10", 255),
        ("mnist_cnn_f32", "mnist_cnn_mixed", "mnist", 255),
        ("mnist_cnn_f32", "mnist_cnn_weight_only", "mnist", 255),
        ("mnist_lstm_f32", "mnist_lstm_int8", "mnist", 255),
        ("kws_dscnn_hybrid", "kws_dscnn_int8", "kws", 1),
    ],
)
def test_cumulative_error_of_public_models(reference, candidate, data, divisor):
    models = [rq.load(shared(f"corpus/models/{name}.tflite")) for name in (reference, candidate)]
    x = np.float32(np.load(shared(f"corpus/data/{data}_test.npz"))["x"][:8] / divisor)
    x = x.reshape(-1, *models[0].inputs[0].shape)
    theirs, ours = (litert_tensors(model, x) for model in models)
    layers = rq.compare(*models, x, stream=False).layers
    assert set(layers.node) >= {node.index for node in models[1].nodes if node.op != "DEQUANTIZE"}
    expected = np.array([sqnr(theirs(row.reference_tensor), ours(row.tensor)) for row in layers.itertuples()])
    # Float kernels differ from LiteRT's in their last bits, which is all that a figure above 100 dB shows.
    np.testing.assert_allclose(layers.sqnr_db.clip(upper=100), expected.clip(max=100), atol=0.01)


@pytest.mark.parametrize("type", ["int8", "int16"])
@pytest.mark.filterwarnings("ignore:input .* represents")
def test_every_figure_of_a_layer(type):
    x, _, calibration = digits()
    layers = trained_layers()
    reference, candidate = build(layers), build(layers, calibration * 0.7, type=type)
    theirs, ours = (litert_tensors(model, x[:70]) for model in (reference, candidate))
    report = rq.compare(reference, candidate, x[:70])

    node = candidate.nodes[1]
    source, weights, bias, result = (candidate.tensors[index] for index in (*node.inputs, *node.outputs))
    expected, actual = theirs(reference.tensor("dense1").index)[:, 0], ours(result.index)[:, 0]
    alone = one_op(node.op, [source, weights, bias], [result], **node.options)
    local = litert_tensors(alone, theirs(reference.tensor("dense0").index))(alone.outputs[0].index)[:, 0]
    real_weights = weights.data * np.float64(weights.quantization.scales)[:, None]
    step, top = result.quantization.scale, decode(np.iinfo(type).max, result)

    def count_codes(values):
        return len(np.unique(values)) if type == "int8" else round(np.ptp(values) / step) + 1

    row, channels = report.layers.iloc[1], report.channels("dense1")
    for table, axis in ((row, None), (channels, 0)):
        np.testing.assert_allclose(table.sqnr_db, sqnr(expected, actual, axis), atol=0.01)
        np.testing.assert_allclose(table.local_sqnr_db, sqnr(expected, local, axis), atol=0.01)
        np.testing.assert_allclose(
            table.weight_sqnr_db, sqnr(layers[1][0].T, real_weights.T, axis), atol=0.01
        )
        np.testing.assert_allclose(table.clipped, np.mean(expected > top + step, axis))
        np.testing.assert_allclose(table.mean_error, np.mean(actual - expected, axis), atol=1e-6)
        np.testing.assert_allclose(table.reference_max, expected.max(axis), atol=1e-5)
    assert row.clipped > 0
    assert row.codes_used == count_codes(actual)
    assert channels.codes_used.tolist() == [count_codes(column) for column in actual.T]
    np.testing.assert_allclose(channels.candidate_min, actual.min(axis=0))
    histogram = report.histogram(result)
    edges = [*histogram.low, histogram.high.iloc[-1]]
    assert histogram.reference.sum() == expected.size
    np.testing.assert_array_equal(histogram.candidate, np.histogram(np.float32(actual), edges)[0])


def test_accuracy_and_flips():
    x, y, calibration = digits()
    models = build(trained_layers()), build(trained_layers(), calibration, weight_limit=3)
    theirs, ours = (litert_tensors(model, x)(model.outputs[0].index)[:, 0].argmax(axis=1) for model in models)
    report = rq.compare(*models, x, y)
    accuracy = report.accuracy
    assert (accuracy.reference, accuracy.candidate) == (np.mean(theirs == y), np.mean(ours == y))
    assert accuracy.interval[0] < accuracy.drop < accuracy.interval[1]
    assert accuracy.drop == pytest.approx(accuracy.reference - accuracy.candidate)
    assert accuracy.significant
    assert report.flips["sample"].tolist() == np.flatnonzero(theirs != ours).tolist()
    assert accuracy.agreement == np.mean(theirs == ours)
    assert rq.compare(*models, x, y, metric="top5").accuracy.candidate > accuracy.candidate

    report.require(max_drop=accuracy.drop, min_sqnr_db=0)
    with pytest.raises(AssertionError, match="dropped"):
        report.require(max_drop=accuracy.drop - 1e-4)
    with pytest.raises(AssertionError, match=r"'scores' has .* dB"):
        report.require(min_sqnr_db=40)


def test_without_labels():
    for data in (SAMPLE.x, (SAMPLE.x, np.full(len(SAMPLE.x), -1))):
        report = rq.compare(*MODELS, data)
        assert (report.accuracy.drop, report.accuracy.interval) == (None, None)
        assert report.accuracy.agreement > 0.98
    with pytest.raises(ValueError, match="needs labels"):
        report.require(max_drop=0.01)


@pytest.mark.parametrize("unlabelled", [1, 400])
def test_partly_labelled_data_is_refused(unlabelled):
    labels = np.where(np.arange(len(SAMPLE.y)) < unlabelled, -1, SAMPLE.y)
    with pytest.raises(ValueError, match="sample 0 has label -1"):
        rq.compare(*MODELS, iter([(SAMPLE.x, labels)]), threads=1)


def test_threads_batches_and_codes_change_nothing():
    codes = encode(SAMPLE.x, MODELS[1].inputs[0])
    x = MODELS[1].inputs[0].quantization.dequantize(codes)
    expected = rq.compare(*MODELS, x, threads=1).layers
    for data, options in ((x, {"threads": 3}), (iter(np.array_split(x, 7)), {}), (codes, {"codes": True})):
        actual = rq.compare(*MODELS, data, **options).layers
        np.testing.assert_allclose(
            actual.select_dtypes("number"), expected.select_dtypes("number"), atol=2e-6
        )
    with pytest.raises(ValueError, match="ambiguous"):
        rq.compare(*MODELS, codes)


def test_a_model_alone_meets_its_twin():
    model, x, y = MODELS[1], SAMPLE.x, SAMPLE.y
    expected = rq.compare(model.dequantized(), model, x, y)
    assert np.isinf(expected.layers.weight_sqnr_db.dropna()).all()
    for arguments in ((None, model, x, y), (model, x, y), (model, SAMPLE.test_path)):
        report = rq.compare(*arguments)
        assert report.accuracy == expected.accuracy
        np.testing.assert_allclose(report.layers.sqnr_db, expected.layers.sqnr_db, atol=2e-6)


def test_two_targets_of_one_model():
    model, x = MODELS[1], SAMPLE.x[:100]
    net = rq.Interpreter(model)
    assert np.isinf(rq.compare(net, net, x).layers[["sqnr_db", "local_sqnr_db"]]).all(axis=None)

    report = rq.compare(net, rq.Interpreter(model, "xnnpack"), x)
    assert (report.reference_target, report.target, report.layers.attrs["target"]) == (
        "litert",
        *["xnnpack"] * 2,
    )
    assert report.findings == []
    by_op = report.layers.set_index("op")
    assert np.isfinite(by_op.sqnr_db["MAX_POOL_2D"])
    assert np.isinf(by_op.local_sqnr_db["MAX_POOL_2D"])


def test_memory_does_not_follow_the_sample_count():
    def peak(batches):
        tracemalloc.start()
        rq.compare(*MODELS, ((SAMPLE.x, SAMPLE.y) for _ in range(batches)), threads=1)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    # The better of two, since Python's own tables may happen to grow during one.
    assert min(peak(10), peak(10)) - min(peak(1), peak(1)) < 9 * len(SAMPLE.x) * SAMPLE.x[0].nbytes / 2


def test_a_divisor_that_rounds_to_zero_only_in_the_local_run_is_no_error():
    def model(type, *scales):
        builder = rq._model.Builder()
        x, y, z = (
            add(type, (1, 1), scale and rq.Quantization(scale))
            for add, scale in zip((builder.input, builder.tensor, builder.tensor), scales, strict=True)
        )
        builder.node("ADD", [x, x], [y])
        builder.node("DIV", [x, y], [z])
        return builder.model([z])

    report = rq.compare(model("float32", *[None] * 3), model("uint8", 1, 3, 0.01), np.full((2, 1), 0.6))
    assert report.layers.local_sqnr_db.isna().tolist() == [False, True]
    assert np.isfinite(report.layers.sqnr_db).all()


def test_empty_and_integer_tensors():
    empty = one_op("NEG", [var("float32", (1, 0))], [var("float32", (1, 0))])
    assert rq.compare(empty, empty, np.zeros((3, 0))).layers.sqnr_db.isna().all()
    winner = one_op("ARG_MAX", [var("float32", (1, 4)), 1], [var("int64", (1,))], output_type="int64")
    assert rq.compare(winner, winner, np.eye(4), [0, 1, 2, 0]).accuracy.candidate == 0.75


def test_bad_arguments():
    with pytest.raises(TypeError, match="needs data"):
        rq.compare(*MODELS)
    with pytest.raises(ValueError, match="unknown metric"):
        rq.compare(*MODELS, SAMPLE.x, metric="bleu")
    with pytest.raises(ValueError, match="its own target"):
        rq.compare(MODELS[0], rq.Interpreter(MODELS[1]), SAMPLE.x, target="tflm")
    report = rq.compare(*MODELS, SAMPLE.x[:2])
    with pytest.raises(KeyError, match="constant"):
        report.channels(MODELS[1].nodes[0].inputs[1])
    with pytest.raises(TypeError, match="needs max_drop"):
        report.require()


def test_hexagon_nodes_are_measured_one_by_one():
    model, x = MODELS[1], SAMPLE.x[:20]
    dsp = rq.Interpreter(model, "hexagon")
    report = rq.compare(model, dsp, x)
    expected, actual = (np.float64(net.predict(x)) for net in (rq.Interpreter(model), dsp))
    assert report.layers.sqnr_db.iloc[-1] == pytest.approx(sqnr(expected, actual), abs=0.01)
    assert report.layers.local_sqnr_db.notna().all()
    assert np.isinf(report.layers.set_index("op").local_sqnr_db["MAX_POOL_2D"])


def test_each_sample_starts_from_the_initial_state():
    model = rq.load(shared("corpus/models/wakeword_stateful_int8.tflite"))
    x = np.random.default_rng(0).uniform(0, 20, model.inputs[0].shape)
    once, often = (
        rq.compare(model, np.repeat(x[None], count, 0), threads=1, stream=False).layers for count in (1, 5)
    )
    columns = ["sqnr_db", "local_sqnr_db"]
    np.testing.assert_allclose(often[columns], once[columns], atol=2e-6)


def test_outputs_whose_length_depends_on_the_sample():
    builder = Builder()
    x, positive = builder.input("float32", (1, 4)), builder.tensor("bool", (1, 4))
    places = builder.tensor("int64", (1, 2), shape_signature=(-1, 2))
    builder.node("GREATER", [x, builder.constant(np.float32(0))], [positive])
    builder.node("WHERE", [positive], [places])
    model = builder.model([places])

    def right_count(outputs, labels):
        return [len(found) == label for found, label in zip(outputs, labels, strict=True)]

    data = np.tri(5, 4, -1, np.float32)
    report = rq.compare(model, model, data, labels=[0, 1, 2, 3, 0], metric=right_count)
    assert report.samples.candidate_score.tolist() == [1, 1, 1, 1, 0]
    assert report.layers.sqnr_db.tolist() == [np.inf] * 2
