"""What calibration gathers, against NumPy on the traced tensors; bad data; and the file."""

import io
import pickle
from dataclasses import replace

import numpy as np
import pytest

import requant as rq
from released import RELEASE
from support.graphs import one_op, var
from support.quantizing import Network, images, predict
from support.shared import shared

FIXTURE = RELEASE / "calibration.npz"
METHODS = ["minmax", "percentile:99", "mse", "kl", "moving_average"]


def relu(size, **fields):
    return one_op("RELU", [var("float32", (1, size), **fields)], [var("float32", (1, size), **fields)])


def of_values(values):
    """Return a calibration whose tensor 0 took these [samples, values]."""
    return rq.calibrate(relu(values.shape[1]), values.astype(np.float32))


@pytest.fixture
def case(rng):
    net = Network(rng, (1, 5, 5, 3))
    return net.model([net.dense(net.conv(net.x, 70, "RELU"), 9)]), net.samples(100)


def test_ranges_and_channels_are_those_of_the_traced_tensors(case):
    model, data = case
    calibration, net = rq.calibrate(model, data), rq.Interpreter(model)
    traces = [net.trace(x) for x in data]
    assert calibration.count == 100
    assert calibration.tensors == tuple(t.index for t in model.tensors if t.data is None)
    for index in calibration.tensors:
        values = np.array([trace[index] for trace in traces]).reshape(-1, model.tensors[index].shape[-1])
        low, high, mean = calibration.channels(index)
        assert calibration.range(index) == (values.min(), values.max())
        np.testing.assert_array_equal([low, high], [values.min(axis=0), values.max(axis=0)])
        np.testing.assert_allclose(mean, values.mean(axis=0, dtype=float), atol=1e-5)


def test_threads_and_batches_change_nothing(case):
    model, data = case
    one_shot = (data[start : start + 7] for start in range(0, 100, 7))
    assert rq.calibrate(model, one_shot, threads=3).digest == rq.calibrate(model, data, threads=1).digest
    assert (
        rq.calibrate(model, data / 2, preprocess=lambda x: x * 2).digest == rq.calibrate(model, data).digest
    )
    assert rq.calibrate(model, data[1:]).digest != rq.calibrate(model, data).digest


def test_a_free_last_axis_may_change_between_batches():
    batches = [np.full((2, 3), -1, np.float32), np.full((2, 5), 2, np.float32)]
    calibration = rq.calibrate(relu(1, shape_signature=(1, -1)), batches)
    assert np.ravel(calibration.channels(0)).tolist() == [-1, 2, 0.5]


@pytest.mark.parametrize("size", [1e-6, 1, 1e6])
@pytest.mark.parametrize("percent", [90, 99, 99.9])
def test_a_percentile_is_numpys_to_within_a_bin(size, percent):
    values = (np.random.RandomState(0).laplace(size=(100, 500)) + 0.5) * size
    expected = np.percentile(values, [100 - percent, percent])
    np.testing.assert_allclose(of_values(values).range(0, f"percentile:{percent}"), expected, rtol=1 / 64)


@pytest.mark.parametrize("one_sided", [False, True])
def test_mse_errs_as_little_as_a_search_on_the_values(one_sided):
    values = np.random.RandomState(0).laplace(size=(100, 2000))
    values = np.maximum(values, 0) if one_sided else values

    def error(low, high):
        step = (high - low) / 255
        return np.mean((np.round(values.clip(low, high) / step) * step - values) ** 2)

    shares = np.linspace(0.5, 1, 11)
    least = min(
        error(values.min() * a, values.max() * b) for a in shares[:: 1 + 10 * one_sided] for b in shares
    )
    assert error(*of_values(values).range(0, "mse")) < 1.03 * least < error(values.min(), values.max())


def test_kl_keeps_an_even_spread_and_a_spike_but_drops_a_far_tail(rng):
    values = rng.uniform(0, 1, (100, 1000))
    values[:, :500] = 0.01
    assert of_values(values).range(0, "kl")[1] == pytest.approx(1, rel=0.05)
    values[0, :3] = 300
    assert 1 <= of_values(values).range(0, "kl")[1] < 10


@pytest.mark.parametrize("method", ["kl", "mse"])
def test_values_that_hardly_vary_are_not_clipped_away(rng, method):
    values = 0.25 + rng.uniform(-3e-7, 3e-7, (8, 64))
    assert of_values(values).range(0, method) == pytest.approx((0.25, 0.25), rel=1e-5)


def test_a_moving_average_weighs_later_batches_more():
    values = np.repeat([[-1, 2], [-3, 4]], 16, axis=0)
    expected = (-(0.9 * 1 + 3) / 1.9, (0.9 * 2 + 4) / 1.9)
    assert of_values(values).range(0, "moving_average") == pytest.approx(expected)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "values", [[[3.0]], [[-1e-38, 1e-40]], [[-3e38, 3e38]], [[0] * 999 + [5]], [[-2, -1]]]
)
def test_every_method_gives_a_usable_scale_for_odd_values(values, method):
    model = relu(len(values[0]))
    calibration = rq.calibrate(model, np.array(values, np.float32))
    low, high = calibration.range(0, method)
    assert np.float32(values).min() <= low <= high <= np.float32(values).max()
    assert (low, high) != (0, 0)
    for type in ("int8", "int16"):
        rq.Interpreter(rq.quantize(model, calibration, activations=type, ranges=method))


@pytest.fixture(scope="module")
def stretched():
    model, data = rq.load(shared("faults/healthy_f32.tflite")), images("mnist_calibration", 200)[0]
    assert rq.calibrate(model, data).outliers() == []
    data[57] *= 255
    return model, data, rq.calibrate(model, data)


def accuracy(model):
    x, y = images("mnist_test", 1000)
    return np.mean(predict(model, x).argmax(axis=1) == y)


def test_an_outlier_is_named_and_can_be_dropped(stretched):
    model, data, calibration = stretched
    assert calibration.outliers() == [57]
    rest, again = calibration.without([57]), rq.calibrate(model, np.delete(data, 57, axis=0))
    assert (rest.count, rest.outliers()) == (199, [])
    for method in ("minmax", "moving_average"):
        assert [rest.range(t, method) for t in rest.tensors] == [again.range(t, method) for t in rest.tensors]
    with pytest.warns(UserWarning, match="sliver"):
        assert accuracy(rq.quantize(model, calibration)) < 0.5
    for method in METHODS[:1] + METHODS[2:]:
        assert accuracy(rq.quantize(model, rest, ranges=method, equalize=True, bias_correction=True)) > 0.937


@pytest.mark.parametrize("method", ["percentile:99", "kl"])
def test_histograms_resolve_the_bulk_beside_an_outlier(stretched, method):
    *_, calibration = stretched
    for index in calibration.tensors[:-1]:
        assert calibration.range(index, method)[1] < calibration.range(index)[1] / 20


@pytest.mark.parametrize(
    ("name", "data"), [("kws_dscnn_hybrid", "kws_test"), ("anomaly_autoencoder_f32", "anomaly_normal_clip")]
)
def test_healthy_audio_has_no_outliers(name, data):
    assert rq.calibrate(shared(f"corpus/models/{name}.tflite"), images(data, 500, 1)[0]).outliers() == []


def test_only_known_samples_can_be_dropped_and_not_all(case):
    model, data = case
    calibration = rq.calibrate(model, data)
    with pytest.raises(ValueError, match="no sample 100"):
        calibration.without([100])
    with pytest.raises(ValueError, match="at least one"):
        calibration.without(range(100))
    with pytest.raises(ValueError, match="calibrate again"):
        rq.quantize(model, calibration.without(range(16)), bias_correction=True)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_sample_that_is_not_finite_is_named(case, value):
    model, data = case
    data[41, 0, 2, 2, 1] = value
    with pytest.raises(ValueError, match="sample 41"):
        rq.calibrate(model, iter([data[:30], data[30:]]))


@pytest.mark.parametrize("value", [-1, 0])
def test_nan_or_infinity_inside_the_model_is_traced_to_its_sample_and_node(rng, value):
    net = Network(rng, (1, 4))
    model = net.model([net.op("RELU", [net.op("LOG", [net.x], name="log")])])
    data = np.ones((50, 4), np.float32)
    data[[41, 45], 2] = value
    with pytest.raises(ValueError, match=r"sample 41: node 0 \(LOG\) .* 'log'"):
        rq.calibrate(model, iter([data[:30], data[30:]]))


def test_zero_samples_are_reported(case):
    model, data = case
    data[12] = 0
    with pytest.warns(UserWarning, match="sample 12 is all zero"):
        rq.calibrate(model, data)
    with pytest.raises(ValueError, match="sample 0 to 99, is all zero"):
        rq.calibrate(model, data * 0)
    with pytest.raises(ValueError, match="no samples"):
        rq.calibrate(model, iter([]))


def test_a_quantized_model_is_refused(case):
    model, data = case
    with pytest.raises(ValueError, match="already quantized"):
        rq.calibrate(rq.quantize(model, rq.calibrate(model, data), io="float"), data)


def test_a_saved_or_pickled_calibration_gives_the_same_model(case, tmp_path):
    model, data = case
    calibration = rq.calibrate(model, data).without([3])
    calibration.save(tmp_path / "saved")
    options = {"ranges": "kl", "equalize": True, "bias_correction": True}
    for copy in (rq.Calibration.load(tmp_path / "saved"), pickle.loads(pickle.dumps(calibration))):
        assert copy.digest == calibration.digest
        for file in (model.to_bytes(), model.to_bytes("circle")):
            assert rq.quantize(file, copy, **options) == rq.quantize(file, calibration, **options)


def test_another_model_is_refused(case):
    model, data = case
    calibration, graph = rq.calibrate(model, data), model.subgraphs[0]
    tensors = [replace(t, data=t.data * 2) if t.index == 1 else t for t in graph.tensors]
    nodes = [replace(graph.nodes[0], options={**graph.nodes[0].options, "padding": "VALID"}), graph.nodes[1]]
    for other in (replace(graph, tensors=tensors), replace(graph, nodes=nodes)):
        with pytest.raises(ValueError, match="different model"):
            rq.quantize(replace(model, subgraphs=[other]), calibration)


def test_a_file_of_version_1_is_read():
    """The file holds `of_values` of the samples [-1, 2], [0.5, 4] and [-51, 1]."""
    calibration = rq.Calibration.load(FIXTURE)
    assert (calibration.count, calibration.range(0), calibration.outliers()) == (3, (-51, 4), [2])
    assert calibration.channels(1).mean == pytest.approx([0.5 / 3, 7 / 3])
    assert calibration.range(0, "percentile:75") == pytest.approx((-1, 2), rel=1 / 64)
    assert rq.quantize(relu(2), calibration).outputs[0].quantization == rq.Quantization(4 / 255, -128)


def altered(**changes):
    file = io.BytesIO()
    with np.load(FIXTURE) as entries:
        np.savez(file, **{name: x for name, x in {**entries, **changes}.items() if x is not None})
    return file.getvalue()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: b"", "not a calibration file"),
        (lambda: pickle.dumps({}), "not a calibration file"),
        (lambda: altered(format=None), "not a calibration file"),
        (lambda: FIXTURE.read_bytes()[:-40], "truncated"),
        (lambda: altered(version=3), "version 3.*upgrade"),
        (lambda: altered(histograms=None), "'histograms' cannot be read"),
        (lambda: altered(samples=np.array([{}])), "'samples' cannot be read"),
        (lambda: altered(channels=np.array([2, 3], np.int32)), "'channel_ranges' is not valid"),
        (
            lambda: altered(sample_ranges=np.full((3, 2, 2), np.nan, np.float32)),
            "'sample_ranges' is not valid",
        ),
    ],
)
def test_a_bad_file_is_refused_by_name(tmp_path, content, message):
    (tmp_path / "bad").write_bytes(content())
    with pytest.raises(ValueError, match=f"bad: .*{message}"):
        rq.Calibration.load(tmp_path / "bad")
