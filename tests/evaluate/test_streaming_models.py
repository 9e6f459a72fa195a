"""Public models with state, held to calls of `invoke` that the test makes frame by frame."""

import numpy as np
import pytest

import requant as rq
from support.shared import shared
from support.stateful import sqnr_db

CACHES = ("kv_cache_k_0", "kv_cache_v_0")

# Whether variables stay in float is the quantizer's business.
pytestmark = pytest.mark.filterwarnings("ignore:these operators stay in float:requant.TargetWarning")


def frame_by_frame(model, clip):
    """Return the real outputs of `invoke` on a new interpreter, for a model with float input and output."""
    net = rq.Interpreter(model, threads=1)
    return np.concatenate([net.invoke(frame.reshape(model.inputs[0].shape))[0] for frame in clip])


def test_a_wake_word_twin_that_is_calibrated_on_sequences_still_fires():
    twin = rq.load(shared("tasks/alexa_int8.tflite")).dequantized()
    with np.load(shared("tasks/alexa_clips.npz")) as archive:
        clips = list(archive.values())
    quantized = rq.quantize(twin, rq.calibrate(twin, rq.Sequences(clips[:15])), io="float")
    expected, actual = ([frame_by_frame(model, clip) for clip in clips[15:]] for model in (twin, quantized))
    assert sum(scores.max() > 0.9 for scores in actual) >= 19
    report = rq.compare(twin, quantized, rq.Sequences(clips[15:]))
    assert report.layers.sqnr_db.iloc[-1] == pytest.approx(sqnr_db(expected, actual), abs=0.01)

    with pytest.warns(UserWarning, match="all zero"):
        forgetful = rq.calibrate(twin, np.concatenate(clips[:15]), stream=False)
    broken = rq.quantize(twin, forgetful, io="float")
    report = rq.compare(twin, broken, rq.Sequences(clips[15:], pool="max"), np.ones(21, int))
    streamed = sqnr_db(expected, (frame_by_frame(broken, clip) for clip in clips[15:]))
    assert report.layers.sqnr_db.iloc[-1] == pytest.approx(streamed, abs=0.01)
    assert streamed < 3
    assert report.accuracy.drop > 0.9
    assert "clipping" in [finding.cause for finding in report.findings]


def test_a_stream_fills_the_buffer_that_calibration_must_see():
    model = rq.load(shared("cases/streaming-state/float.tflite"))
    with np.load(shared("cases/streaming-state/data.npz")) as archive:
        frames = archive["x"]
    quantized = rq.quantize(model, rq.calibrate(model, frames, stream=True), io="float")
    streamed = sqnr_db(*([frame_by_frame(one, frames)] for one in (model, quantized)))
    assert streamed > 30
    report = rq.compare(model, quantized, frames, stream=True)
    output = report.layers[report.layers.tensor == quantized.outputs[0].index]
    assert output.sqnr_db.item() == pytest.approx(streamed, abs=0.01)


def decoding_steps(tokens):
    positions = np.arange(len(tokens), dtype=np.int32)
    mask = np.where(np.arange(32) <= positions[:, None], 0, -np.inf).astype(np.float32)
    return {
        "tokens": tokens[:, None, None],
        "input_pos": positions[:, None],
        "mask": mask[:, None, None, None],
    }


def decoded(model, tokens):
    """Return the logits after each token, with the cache handed on by hand."""
    net, steps, logits = rq.Interpreter(model), decoding_steps(tokens), []
    cache = [np.zeros((1, 1, 32, 32), np.float32)] * 2
    for position in range(len(tokens)):
        inputs = {name: values[position] for name, values in steps.items()}
        *cache, scores = net.invoke(inputs | dict(zip(CACHES, cache, strict=True)), signature="decode")
        logits.append(scores.ravel())
    return np.array(logits, float)


def test_a_language_model_is_compared_through_its_cache(rng):
    models = [rq.load(shared(f"exports/llama_{name}.tflite")) for name in ("f32", "dynamic_wi8")]
    texts = [rng.integers(0, 256, length).astype(np.int32) for length in (9, 33, 20)]
    data = rq.Sequences([decoding_steps(text[:-1]) for text in texts], {name: name for name in CACHES})
    report = rq.compare(*models, data, [text[1:] for text in texts], signature="decode", metric="perplexity")

    following = np.concatenate([text[1:] for text in texts])
    logits = [np.concatenate([decoded(model, text[:-1]) for text in texts]) for model in models]
    surprises = [np.log(np.exp(x).sum(axis=1)) - x[np.arange(len(x)), following] for x in logits]
    scores = report.accuracy.reference, report.accuracy.candidate
    assert scores == pytest.approx(np.exp(np.mean(surprises, axis=1)), rel=1e-5)
    assert report.layers.sqnr_db.iloc[-1] == pytest.approx(sqnr_db(logits[:1], logits[1:]), abs=0.01)


def test_findings_say_their_subgraph(rng):
    models = [shared(f"exports/llama_{name}.tflite") for name in ("f32", "wi4b32")]
    steps = decoding_steps(rng.integers(0, 256, 32).astype(np.int32))
    report = rq.compare(*models, rq.Sequences([steps], {name: name for name in CACHES}), signature="decode")
    worst = report.findings[0]
    assert (worst.cause, worst.subgraph) == ("weight-precision", 1)
    assert rq.load(models[1]).subgraphs[1].nodes[worst.node].op in ("EMBEDDING_LOOKUP", "FULLY_CONNECTED")
