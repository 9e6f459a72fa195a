"""State that a caller feeds back has one type and scale at both ends, so that its bytes can be copied."""

import numpy as np
import pytest

import requant as rq
from support.check import sqnr_db
from support.quantizing import Network, encoded, quantize_and_report

FEEDBACK = {"next": "state"}


def recurrent_cell(rng, ending):
    """The state is joined with an input that is far larger, and `ending` computes the next one."""
    net = Network(rng, (1, 4))
    state = net.input("float32", (1, 4), name="state")
    joined = net.op("CONCATENATION", [net.x, state], (1, 8), axis=1)
    weights = net.floats(rng.standard_normal((4, 8)) * np.repeat([0.05, 0.2], 4))
    mixed = net.op("FULLY_CONNECTED", [joined, weights, -1], (1, 4))
    return net.model([net.dense(mixed, 3), net.op(ending, [mixed], name="next")])


@pytest.mark.parametrize("ending", ["TANH", "RELU", "SIN"])
@pytest.mark.parametrize(
    "options", [{}, {"io": "uint8"}, {"activations": "int16"}, {"overrides": {"next": "int16"}}], ids=str
)
def test_copying_the_states_bytes_gives_the_float_results(rng, ending, options):
    model, frames = recurrent_cell(rng, ending), 5 * rng.standard_normal((60, 1, 4)).astype(np.float32)
    clips = rq.Sequences([frames], FEEDBACK)
    result, _ = quantize_and_report(model, rq.calibrate(model, clips), **options)
    given, returned = result.inputs[1], result.outputs[1]
    assert (given.type, given.quantization) == (returned.type, returned.quantization)

    net, outputs, zeros = rq.Interpreter(result), [], np.zeros((1, 4), np.float32)
    state = encoded(result, [zeros, zeros])[1]
    for frame in frames:
        codes, state = net.invoke(encoded(result, [frame, zeros])[0], state)
        outputs.append(result.outputs[0].quantization.dequantize(codes)[0])
    assert sqnr_db(rq.Interpreter(model).predict(clips)[0][0], np.array(outputs)) > 28


def test_state_is_not_converted_where_one_scale_serves_and_the_file_remembers_it(rng, tmp_path):
    net = Network(rng, (1, 4))
    state = net.input("float32", (1, 4), name="state")
    model = net.model([net.op("ADD", [net.x, state], name="next")])
    rq.calibrate(model, rq.Sequences([np.abs(net.samples(4))], FEEDBACK)).save(tmp_path / "saved")
    saved = rq.Calibration.load(tmp_path / "saved")
    result = rq.quantize(model, saved | saved)
    assert [node.op for node in result.nodes] == ["ADD"]
    assert result.inputs[1].quantization == result.outputs[0].quantization
