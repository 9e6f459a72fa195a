"""Sequences, streams and feedback in predict, calibrate, compare, the searches and the commands."""

import json
import pickle
import tracemalloc
import warnings
import wave
from dataclasses import replace

import numpy as np
import pytest

import requant as rq
from requant._cli import main
from requant._data import dataset
from support.stateful import accumulator, cell, cell_alone, decayed, sqnr_db

FEEDBACK = {"state_out": "state_in"}
LENGTHS = [5, 1, 40, 3, 17, 8]


@pytest.fixture
def clips(rng):
    return [rng.integers(-4, 5, (length, 2)).astype(np.float32) + np.float32([0.5, 0]) for length in LENGTHS]


@pytest.fixture(params=[1, 7, 1000], ids="batches of {}".format)
def any_batches(request, monkeypatch):
    """Batches that end inside sequences, and one that holds them all."""
    monkeypatch.setattr(dataset, "BATCH_BYTES", request.param * 1024)


def assert_all_close(actual, expected):
    for ours, theirs in zip(actual, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-5)


@pytest.mark.usefixtures("any_batches")
@pytest.mark.parametrize("threads", [1, 3])
def test_state_lasts_within_each_sequence(clips, threads):
    net = rq.Interpreter(accumulator(), threads=threads)
    for given in (clips, iter(clips)):
        assert_all_close(net.predict(rq.Sequences(given)), [clip.cumsum(axis=0) for clip in clips])
    assert net.invoke(np.ones((1, 2), np.float32))[0].tolist() == [[1, 1]]


@pytest.mark.usefixtures("any_batches")
def test_feedback_starts_from_zero_or_from_what_is_given(clips):
    net = rq.Interpreter(cell(), threads=2)
    results = net.predict(rq.Sequences(clips, FEEDBACK), signature="step")
    assert_all_close([y for _, y in results], [2 * decayed(clip) for clip in clips])
    start = np.float32([[8, -8]])
    for form in (
        lambda x: {"x": x, "state_in": start},
        lambda x: (np.tile(start, (len(x), 1)), x),
        lambda x: [{"x": frame, "state_in": start} for frame in x],
    ):
        results = net.predict(rq.Sequences(map(form, clips), FEEDBACK), signature="step")
        assert_all_close([state for state, _ in results], [decayed(clip, state=start[0]) for clip in clips])


def test_fed_back_codes_keep_their_real_value(clips):
    model, data = cell_alone(), rq.Sequences(clips, FEEDBACK)
    quantized = rq.quantize(model, rq.calibrate(model, (np.concatenate(clips) * 5, np.concatenate(clips))))
    assert quantized.inputs[0].quantization != quantized.outputs[0].quantization
    states = [state for state, _ in rq.Interpreter(quantized).predict(data)]
    assert sqnr_db(map(decayed, clips), states) > 28


def test_sequences_come_from_an_archive_a_folder_or_one_array(clips, tmp_path):
    net, expected = rq.Interpreter(accumulator()), [clip.cumsum(axis=0) for clip in clips]
    np.savez(tmp_path / "clips.npz", *clips)
    (tmp_path / "folder").mkdir()
    for number, clip in enumerate(clips):
        np.save(tmp_path / "folder" / f"clip{8 + number}.npy", clip)
    for source in (tmp_path / "clips.npz", np.load(tmp_path / "clips.npz"), str(tmp_path / "folder")):
        assert_all_close(net.predict(rq.Sequences(source)), expected)
        getattr(source, "close", int)()
    assert_all_close(
        net.predict(rq.Sequences(clips[2].reshape(4, 10, 2))), clips[2].reshape(4, 10, 2).cumsum(1)
    )


def test_clips_may_lie_in_a_folder_for_each_class(clips, tmp_path):
    for name, clip in zip(("wake/10", "wake/2", "other/7"), clips, strict=False):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        np.save(tmp_path / f"{name}.npy", clip)
    model, data = accumulator(), rq.Sequences(tmp_path)
    assert list(map(len, rq.Interpreter(model).predict(data))) == LENGTHS[2::-1]
    assert rq.compare(model, model, data).samples.label.tolist() == [0, 1, 1]


def test_recordings_become_sequences_through_preprocess(tmp_path):
    for label, pcm in enumerate(([8192, 0, 4096, 0], [0, 8192])):
        (tmp_path / str(label)).mkdir()
        with wave.open(str(tmp_path / str(label) / "clip.wav"), "wb") as file:
            file.setparams((1, 2, 16000, 0, "NONE", ""))
            file.writeframes(np.array(pcm, "<i2").tobytes())
    model, data, options = accumulator(), rq.Sequences(tmp_path), {"preprocess": lambda x: x.reshape(-1, 2)}
    assert_all_close(rq.Interpreter(model).predict(data, **options), [[[0.25, 0], [0.375, 0]], [[0, 0.25]]])
    assert rq.compare(model, model, data, **options).samples.label.tolist() == [0, 1]
    named = rq.Labels(["on", "off"], classes=["off", "on"])
    assert rq.compare(model, model, data, named, **options).samples.label.tolist() == [1, 0]
    with pytest.raises(ValueError, match="preprocess must turn"):
        rq.Interpreter(model).predict(data)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (lambda x: rq.Sequences([x], {"out": "state_in"}), {}, "no output 'out'.*state_out"),
        (lambda x: rq.Sequences([x], {"y": "state_in", "state_out": "state_in"}), {}, "fed twice"),
        (lambda x: rq.Sequences([x], {"y": "x", "state_out": "state_in"}), {}, "every input"),
        (lambda x: rq.Sequences([x, x[:0]], FEEDBACK), {}, "sequence 1: .*empty"),
        (lambda x: rq.Sequences([x, x * np.nan], FEEDBACK), {}, "sequence 1: sample 0 .*NaN"),
        (lambda x: rq.Sequences([x]), {}, "need Sequences with feedback"),
        (lambda x: rq.Sequences([], FEEDBACK), {}, "empty"),
        (lambda x: rq.Sequences([x], FEEDBACK), {"stream": True}, "leave it out"),
    ],
)
def test_bad_sequences_are_refused(clips, data, options, message):
    with pytest.raises(ValueError, match=message):
        rq.Interpreter(cell()).predict(data(clips[0]), signature="step", **options)


def test_a_clip_that_is_taken_for_a_list_of_them_is_remarked_on(clips):
    with pytest.warns(UserWarning, match="every sequence has one frame"):
        rq.Interpreter(accumulator()).predict(rq.Sequences(clips[0]))


def test_a_model_with_state_warns_unless_the_caller_chose(clips):
    model, frames = accumulator(), clips[2]
    for call in (
        lambda **choice: rq.Interpreter(model).predict(frames, **choice),
        lambda **choice: rq.calibrate(model, frames, **choice),
        lambda **choice: rq.compare(model, model, frames, **choice),
    ):
        with pytest.warns(UserWarning, match="keeps state") as caught:
            call()
        assert caught[0].filename == __file__
    with pytest.warns(UserWarning, match="keeps state"):
        np.testing.assert_array_equal(rq.Interpreter(model).predict(frames), frames)
    np.testing.assert_array_equal(rq.Interpreter(model).predict(frames, stream=False), frames)


@pytest.mark.usefixtures("any_batches")
def test_a_calibration_sees_the_state_that_sequences_build(clips):
    model, totals = accumulator(), [clip.cumsum(axis=0) for clip in clips]
    (output,) = model.outputs
    calibration = rq.calibrate(model, rq.Sequences(clips), keep=2)
    assert calibration.count == len(clips)
    assert calibration._sample_ranges(output.index).tolist() == [[x.min(), x.max()] for x in totals]
    np.testing.assert_allclose(calibration.channels(output.index).mean, np.concatenate(totals).mean(0), 1e-5)
    (kept,) = calibration._kept
    np.testing.assert_array_equal(
        kept.inputs[0][:, 0], np.concatenate([clips[n] for n in np.unique(kept.samples)])
    )
    streamed = rq.calibrate(model, clips[2], stream=True, keep=9)
    assert (streamed.count, streamed.range(output.index)) == (40, (totals[2].min(), totals[2].max()))
    np.testing.assert_array_equal(streamed._kept[0].inputs[0][:, 0], clips[2][:9])


@pytest.mark.usefixtures("any_batches")
def test_compare_follows_each_models_own_state_and_isolates_each_node(clips):
    report = rq.compare(cell(0.5), cell(0.75), rq.Sequences(clips, FEEDBACK), signature="step", threads=2)
    theirs, ours = ([decayed(clip, decay) for clip in clips] for decay in (0.5, 0.75))
    assert report.layers.sqnr_db.iloc[-1] == pytest.approx(sqnr_db(theirs, ours), abs=1e-3)
    # Given the reference's state, the first node errs by half, and the others not at all.
    assert report.layers.local_sqnr_db.tolist() == pytest.approx([20 * np.log10(2), np.inf, np.inf], abs=1e-3)
    assert report.subgraph == 1
    assert report.samples.frame.tolist() == [frame for length in LENGTHS for frame in range(length)]
    histogram = pickle.loads(pickle.dumps(report)).histogram(report.layers.tensor.iloc[1])
    edges = [*histogram.low, histogram.high.iloc[-1]]
    assert np.abs(histogram.candidate - np.histogram(np.concatenate(ours), edges)[0]).sum() <= 2


@pytest.mark.usefixtures("any_batches")
@pytest.mark.parametrize(
    ("pool", "reduce"),
    [("last", lambda y: y[-1]), ("max", lambda y: y.max(0)), ("mean", lambda y: y.mean(0))],
)
def test_a_label_for_each_sequence_is_held_to_the_pooled_output(clips, pool, reduce):
    targets = np.array([reduce(2 * decayed(clip)) for clip in clips]) + 0.25
    data = rq.Sequences(clips, FEEDBACK, pool=pool)
    accuracy = rq.compare(cell(), cell(), data, targets, signature="step", metric="mae").accuracy
    assert (accuracy.samples, accuracy.reference) == (len(clips), pytest.approx(0.25, abs=1e-5))


@pytest.mark.usefixtures("any_batches")
def test_labels_may_be_given_for_each_frame(clips):
    labels, model = [clip.cumsum(axis=0).argmax(axis=1) for clip in clips], accumulator()
    for given in (labels, np.concatenate(labels)):
        accuracy = rq.compare(model, model, rq.Sequences(clips), given).accuracy
        assert (accuracy.samples, accuracy.reference) == (sum(LENGTHS), 1)
    assert rq.compare(model, model, clips[2], labels[2], stream=True).accuracy.reference == 1
    for wrong in ([0, 1], np.zeros(100, int), [*labels[:-1], labels[0]]):
        with pytest.raises(ValueError, match="labels for"):
            rq.compare(model, model, rq.Sequences(clips), wrong)


def test_the_searches_take_sequences(clips):
    model, data = cell_alone(), rq.Sequences(clips, FEEDBACK)
    calibration = rq.calibrate(model, data)
    actual = rq.Interpreter(rq.quantize(model, calibration)).predict(data)
    worst = min(sqnr_db((gain * decayed(x) for x in clips), (y[gain - 1] for y in actual)) for gain in (1, 2))
    assert rq.sweep(model, calibration, data, grid={"ranges": ["minmax"]}).sqnr_db[0] == pytest.approx(
        worst, abs=1e-3
    )
    assert rq.sensitivity(model, calibration, data).attrs["quantized"]["sqnr_db"] == pytest.approx(
        worst, abs=1e-3
    )
    tuned = rq.tune(model, calibration, data, [decayed(clip)[-1].argmax() for clip in clips], max_drop=0.5)
    assert (len(tuned.held_out), tuned.accuracy.samples, tuned.accuracy.reference) == (3, 3, 1)


def test_the_searches_vary_the_subgraph_of_their_signature(clips):
    model, data = cell(), rq.Sequences(clips, FEEDBACK)
    calibration = rq.calibrate(model, data, signature="step")
    table = rq.sensitivity(model, calibration, data, signature="step")
    assert set(table.op.dropna()) == {"MUL", "ADD"} and table.error.isna().all()
    tuned = rq.tune(model, calibration, data, signature="step", max_drop=None, min_sqnr_db=70)
    held = [clips[index] for index in tuned.held_out]
    actual = rq.Interpreter(tuned.model).predict(rq.Sequences(held, FEEDBACK), signature="step")
    assert tuned.met and sqnr_db(map(decayed, held), (state for state, _ in actual)) >= 70


def test_a_tensor_that_no_override_can_name_says_so(clips):
    first, step = cell().subgraphs
    step = replace(step, tensors=tuple(replace(tensor, name="") for tensor in step.tensors))
    model, data = replace(cell(), subgraphs=(first, step)), rq.Sequences(clips, FEEDBACK)
    calibration = rq.calibrate(model, data, signature="step")
    table = rq.sensitivity(model, calibration, data, signature="step")
    assert table.error.str.contains("no name of its own").all() and table.only_sqnr_db.notna().all()
    with pytest.warns(UserWarning, match="is not met"):
        rq.tune(model, calibration, data, signature="step", max_drop=None, min_sqnr_db=70)


def test_tune_holds_out_the_first_frames_of_a_stream(clips):
    model, frames = accumulator(), np.concatenate(clips)
    calibration = rq.calibrate(model, frames, stream=True)
    with warnings.catch_warnings(action="ignore", category=rq.TargetWarning):  # of what stays in float
        tuned = rq.tune(model, calibration, frames, stream=True, max_drop=None, min_sqnr_db=5, holdout=0.3)
    assert tuned.held_out.tolist() == list(range(round(0.3 * len(frames))))
    held = frames[tuned.held_out]
    actual = rq.Interpreter(tuned.model).predict(held, stream=True)
    assert tuned.sqnr_db == pytest.approx(sqnr_db([held.cumsum(axis=0)], [actual]), abs=1e-3)


def test_memory_does_not_grow_with_the_length_of_the_data():
    model = accumulator()

    def peak(count):
        tracemalloc.start()
        data = rq.Sequences(np.ones((1000, 2), np.float32) for _ in range(count))
        rq.calibrate(model, data)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(80) < 1.2 * peak(20)


def test_the_commands_take_sequences_and_signatures(clips, tmp_path, monkeypatch, capsys):
    def run(line):
        assert not main([*line.split(), "--json"])
        return json.loads(capsys.readouterr().out)

    monkeypatch.chdir(tmp_path)
    cell().save("cell.tflite")
    cell(0.75).save("slow.tflite")
    accumulator().save("sum.tflite")
    np.savez("clips.npz", *clips)
    np.save("one.npy", clips[2])
    step = "--signature step --feedback state_out=state_in"
    run(f"run cell.tflite clips.npz --sequences {step} -o out.npz")
    with np.load("out.npz") as saved:
        assert saved["lengths"].tolist() == LENGTHS
        assert_all_close(saved["output_0"], np.concatenate(list(map(decayed, clips))))
    layers = run(f"compare cell.tflite slow.tflite one.npy --stream {step}")["layers"]
    expected = sqnr_db([decayed(clips[2])], [decayed(clips[2], 0.75)])
    assert layers[-1]["sqnr_db"] == pytest.approx(expected, abs=1e-3)
    (tmp_path / "labels.txt").write_text("".join(f"{clip.sum(axis=0).argmax()}\n" for clip in clips))
    assert run("run sum.tflite clips.npz --sequences --labels labels.txt")["top1"] == 1
    cell_alone().save("alone.tflite")
    assert run(f"quantize alone.tflite clips.npz --sequences {step} -o q.tflite")["samples"] == len(clips)
    both = f"cell.tflite clips.npz clips.npz --sequences {step}"
    assert run(f"sweep {both} --activations int16")["rows"][0]["sqnr_db"] > 70
    assert run(f"tune {both} --max-drop none --min-sqnr 70 -o q.tflite")["held_out"]["sqnr_db"] > 70
    assert [run(f"inspect {name}.tflite")["state_variables"] for name in ("sum", "cell")] == [1, 0]
