"""A sweep's table, against `quantize`, `predict` and plain NumPy."""

import io
import pickle

import matplotlib.figure
import numpy as np
import pandas as pd
import pytest

import requant as rq
from requant._evaluate.runner import Runner
from requant._model import Builder
from support.searching import GRID, digits, hits, sweep, watch_quantize
from support.shared import shared

COSTS = ["flash_bytes", "arena_bytes", "macs"]
MEASURED = ["accuracy", "float_accuracy", "drop", "drop_low", "drop_high", "agreement", "sqnr_db"]


def test_rows_follow_the_grid_and_equal_a_plain_computation():
    model, calibration, x, y = digits()
    table = sweep(grid={"weight_bits": [None, 4], "ranges": ["minmax", "mse"], "target": ["tflm", "xnnpack"]})
    assert list(table) == [
        "weight_bits",
        "ranges",
        "target",
        *MEASURED,
        "size_bytes",
        "warnings",
        "error",
        *COSTS,
    ]
    assert list(table["weight_bits"]) == [None] * 4 + [4] * 4
    assert list(table["target"]) == ["tflm", "xnnpack"] * 4
    expected = rq.Interpreter(model).predict(x).astype(np.float64)
    for row in table.itertuples():
        options = {"weight_bits": row.weight_bits, "ranges": row.ranges, "target": row.target}
        quantized = rq.quantize(model, calibration, **options)
        net = rq.Interpreter(quantized, row.target)
        actual, report = net.predict(x), rq.compare(model, net, x, y)
        assert row.error is None
        assert (row.accuracy, row.float_accuracy) == (hits(actual, y).mean(), hits(expected, y).mean())
        assert row.drop == pytest.approx(row.float_accuracy - row.accuracy)
        assert (row.drop_low, row.drop_high) == report.accuracy.interval
        assert row.agreement == hits(actual, expected.argmax(axis=1)).mean()
        noise = np.square(actual - expected).sum()
        assert row.sqnr_db == pytest.approx(10 * np.log10(np.square(expected).sum() / noise), abs=1e-5)
        assert row.size_bytes == len(quantized.to_bytes())
        assert all(getattr(row, name) == getattr(rq.footprint(quantized), name) for name in COSTS)


def test_the_float_model_runs_once(monkeypatch):
    runs, predict = [], Runner.run

    def counting(runner, *arguments):
        runs.append(runner.model.inputs[0].type)
        return predict(runner, *arguments)

    monkeypatch.setattr(Runner, "run", counting)
    sweep()
    assert runs == ["float32"] + ["int8"] * 3 + ["int16"] * 3


def test_single_values_and_lists_of_grids():
    with pytest.warns(UserWarning, match="1 of 2 settings"):
        table = sweep(grid=[{"ranges": "mse", "overrides": {"SOFTMAX": "float"}}, {"format": ["circle"]}])
    assert table[["ranges", "overrides", "format", "target"]].values.tolist() == [
        ["mse", {"SOFTMAX": "float"}, None, "litert"],
        ["minmax", None, "circle", "luci"],
    ]
    assert table["error"].isna().all()
    assert len(sweep(grid={})) == 1


def test_a_failing_setting_becomes_a_row():
    table = sweep(grid={"ranges": ["sideways", "mse"], "target": ["litert", "abacus"]})
    assert list(table["error"].notna()) == [True, True, False, True]
    assert "sideways" in table["error"][0] and "abacus" in table["error"][3]
    assert table.drop(2)[[*MEASURED, "size_bytes"]].isna().all(axis=None)


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"grid": {"range": ["mse"]}}, ValueError, "unknown option 'range'.*ranges"),
        ({"grid": {"ranges": []}}, ValueError, "no values for 'ranges'"),
        ({"grid": []}, ValueError, "empty"),
        ({"grid": "ranges"}, TypeError, "grid must be a dict"),
        ({"metric": "best"}, ValueError, "unknown metric"),
        ({"labels": [1, 2]}, ValueError, "2 labels for 500 samples"),
        ({"labels": np.full(500, 10)}, ValueError, "label 10"),
        ({"executor": 4}, TypeError, "executor must be"),
        ({"threads": 0}, ValueError, "threads"),
        ({"calibration": np.zeros((4, 8, 8, 1))}, TypeError, "rq.calibrate"),
        ({"float_model": rq.samples.digits().int8_model.dequantized()}, ValueError, "different model"),
        ({"float_model": []}, ValueError, "no models"),
        ({"float_model": [rq.samples.digits().float_model] * 2}, ValueError, "needs its calibration"),
    ],
)
def test_bad_arguments_raise_before_any_setting(monkeypatch, changes, error, message):
    calls = watch_quantize(monkeypatch)
    with pytest.raises(error, match=message):
        sweep(**changes)
    assert not calls


def test_every_form_of_data_gives_one_table(tmp_path, monkeypatch):
    _, calibration, x, y = digits()
    expected = sweep()
    np.savez(tmp_path / "data.npz", x=x, y=y)
    calibration.save(tmp_path / "calibration")
    buffer = np.empty_like(x[:100])

    def refilled():
        for start in range(0, 500, 100):
            buffer[:] = x[start : start + 100]
            yield buffer, y[start : start + 100]

    forms = [
        {"data": tmp_path / "data.npz", "labels": None, "calibration": tmp_path / "calibration"},
        {"data": refilled(), "labels": None},
        {"data": x * 4, "preprocess": lambda sample: sample / 4},
        {"metric": hits},
    ]
    monkeypatch.setattr("requant._data.dataset.BATCH_BYTES", 64 << 10)
    monkeypatch.setattr("requant._sweep.samples.MEMORY_BYTES", 5000)  # the rest goes to a file
    for form in forms:
        pd.testing.assert_frame_equal(sweep(**form), expected)


def test_without_labels_there_is_agreement_and_sqnr():
    table, labelled = sweep(labels=None), sweep()
    assert table[["accuracy", "drop", "drop_low"]].isna().all(axis=None)
    pd.testing.assert_frame_equal(table[["agreement", "sqnr_db"]], labelled[["agreement", "sqnr_db"]])


def test_a_metric_that_writes_to_its_arguments_spoils_nothing():
    def destructive(outputs, labels):
        scores = hits(outputs, labels)
        outputs[:], labels[:] = 0, 0
        return scores

    pd.testing.assert_frame_equal(sweep(metric=destructive), sweep())


def test_several_models():
    model, calibration, x, y = digits()
    twin = rq.samples.digits().int8_model.dequantized()
    other = rq.calibrate(twin, x[:50] * 2)
    table = sweep(
        float_model={"first": model, "twin": twin},
        calibration={"twin": other, "first": calibration},
        preprocess={"first": None, "twin": lambda sample: sample * 2},
    )
    assert list(table["model"]) == ["first"] * 6 + ["twin"] * 6
    alone = pd.concat([sweep(), rq.sweep(twin, other, x * 2, y, grid=GRID)], ignore_index=True)
    pd.testing.assert_frame_equal(table.drop(columns="model"), alone)
    listed = sweep(float_model=[model, twin], calibration=[calibration, other], data=iter([x]), grid={})
    assert list(listed["model"]) == [0, 1]


def test_several_inputs_and_outputs(rng):
    graph = Builder()
    a, b = (graph.input("float32", (1, 6), name=name) for name in "ab")
    total, product, place = *(graph.tensor("float32", (1, 6)) for _ in range(2)), graph.tensor("int64", (1,))
    graph.node("ADD", [a, b], [total])
    graph.node("MUL", [a, b], [product])
    graph.node("ARG_MAX", [total, graph.constant(np.int32(1))], [place], output_type="int64")
    model, data = (
        graph.model([total, product, place]),
        dict(zip("ba", rng.normal(size=(2, 300, 6)), strict=True)),
    )
    calibration, labels = rq.calibrate(model, data), data["a"] * data["b"]

    def closeness(outputs, labels):
        return -np.abs(outputs[1] - labels).mean(axis=1)

    (row,) = rq.sweep(model, calibration, data, labels, grid={}, metric=closeness).itertuples()
    outputs = rq.Interpreter(rq.quantize(model, calibration)).predict(data)
    assert row.accuracy == closeness(outputs, labels).mean() and row.drop_low > 0
    pairs = zip(outputs, (data["a"] + data["b"], labels), strict=False)
    lowest = min(
        10 * np.log10(np.square(exact).sum() / np.square(ours - exact).sum()) for ours, exact in pairs
    )
    assert row.sqnr_db == pytest.approx(lowest, abs=0.01)


def test_warnings_go_to_a_column_and_are_given_once(rng):
    graph = Builder()
    x, y = graph.input("float32", (1, 4)), graph.tensor("float32", (1, 4))
    graph.node("SIN", [x], [y])
    model, data = graph.model([y]), rng.standard_normal((20, 4))
    with pytest.warns(UserWarning, match="6 of 6 settings") as caught:
        table = rq.sweep(model, rq.calibrate(model, data), data, grid=GRID)
    assert len(caught) == 1 and caught[0].filename == __file__
    assert table["warnings"].str.contains("SIN").all()


def test_the_plot_shows_accuracy_against_size():
    table = sweep(
        grid={"weight_bits": [8, 4, 3], "overrides": [None, {"$x^$": "float"}, {"CONV_2D": "float"}]}
    )
    good = table[table["error"].isna()]
    figure = matplotlib.figure.Figure()
    axes = pickle.loads(pickle.dumps(table)).plot(ax=figure.subplots())
    figure.savefig(io.BytesIO())
    np.testing.assert_array_equal(axes.lines[0].get_xydata().T, [good["size_bytes"] / 1024, good["accuracy"]])
    assert "weight_bits=4" in axes.texts[0].get_text()
    assert "SQNR" in sweep(labels=None).plot(ax=figure.subplots()).get_ylabel()
    assert good.plot.scatter("sqnr_db", "drop", ax=figure.subplots()).get_xlabel() == "sqnr_db"
    with pytest.raises(ValueError, match="every setting failed"):
        table[table["error"].notna()].plot()


@pytest.mark.parametrize(
    ("name", "data", "divisor", "tensorflow_db"),
    [
        ("resnet8", "cifar10", 1, 22.3),
        ("cifar10_cnn", "cifar10", 255, 32.5),
        ("mnist_resnet", "mnist", 255, 36.7),
    ],
)
def test_the_best_int8_setting_beats_tensorflows_quantizer(name, data, divisor, tensorflow_db):
    model = rq.load(shared(f"corpus/models/{name}_f32.tflite"))
    seen, test = (np.load(shared(f"corpus/data/{data}_{part}.npz")) for part in ("calibration", "test"))
    calibration = rq.calibrate(model, seen["x"][:500] / divisor)
    grid = {"ranges": ["minmax", "mse", "percentile:99.99"], "bias_correction": [False, True]}
    table = rq.sweep(model, calibration, test["x"][:1000] / divisor, test["y"][:1000], grid=grid)
    assert table["sqnr_db"].max() > tensorflow_db
