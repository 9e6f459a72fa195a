"""The same scripts on requant.litert and on ai-edge-litert."""

import inspect

import numpy as np
import pytest
from ai_edge_litert import interpreter as theirs

import requant as rq
from requant import litert as ours
from support.shared import shared


def assert_alike(actual, expected, where="result"):
    assert type(actual) is type(expected), where
    if isinstance(expected, dict):
        assert list(actual) == list(expected), where
        for key, value in expected.items():
            assert_alike(actual[key], value, f"{where}[{key!r}]")
    elif isinstance(expected, list | tuple):
        for position, pair in enumerate(zip(actual, expected, strict=True)):
            assert_alike(*pair, f"{where}[{position}]")
    elif isinstance(expected, np.ndarray):
        np.testing.assert_array_equal(actual, expected, where, strict=True)
    else:
        assert actual == expected, where


def on_both(script, path, resolver="BUILTIN_REF", **options):
    results = []
    for module in (ours, theirs):
        kernels = module.OpResolverType[resolver]
        net = module.Interpreter(str(path), experimental_op_resolver_type=kernels, **options)
        results.append(script(net, np.random.default_rng(0)))
    assert_alike(*results)


def feed(net, rng):
    for detail in net.get_input_details():
        net.set_tensor(detail["index"], rng.integers(-128, 128, detail["shape"]).astype(detail["dtype"]))


def call(net, rng):
    feed(net, rng)
    net.invoke()
    return [net.get_tensor(detail["index"]) for detail in net.get_output_details()]


@pytest.fixture
def digits():
    return rq.samples.digits().int8_path


def test_the_constructor_and_methods_are_litert_s():
    for name, function in inspect.getmembers(theirs.Interpreter, inspect.isfunction):
        if name == "__init__" or not name.startswith("_"):
            expected, actual = (
                inspect.signature(f).parameters for f in (function, getattr(ours.Interpreter, name))
            )
            assert list(actual) == list(expected), name


@pytest.mark.parametrize(
    "name",
    [
        "resnet8_int8",
        "resnet8_f32",
        "kws_dscnn_hybrid",
        "mobilenet_v1_025_128_uint8",
        "face_detection_sparse_f16",
        "wakeword_stateful_int8",
    ],
)
def test_details_are_equal_key_for_key(name):
    path = shared(f"corpus/models/{name}.tflite")

    def script(net, rng):
        before = (
            net.get_input_details(),
            net.get_output_details(),
            net.get_tensor_details(),
            net._get_ops_details(),
        )
        net.allocate_tensors()
        return (
            before,
            net.get_input_details(),
            net.get_output_details(),
            net.get_signature_list(),
            net.num_subgraphs(),
        )

    on_both(script, path)


@pytest.mark.parametrize("resolver", ["AUTO", "BUILTIN", "BUILTIN_REF", "BUILTIN_WITHOUT_DEFAULT_DELEGATES"])
def test_each_resolver_gives_its_own_numbers(resolver):
    def script(net, rng):
        net.allocate_tensors()
        return [call(net, rng) for _ in range(5)]

    on_both(script, shared("corpus/models/anomaly_autoencoder_int8.tflite"), resolver, num_threads=2)


def test_resizing_and_writing_in_place(digits):
    def script(net, rng):
        (x,), (y,) = net.get_input_details(), net.get_output_details()
        net.resize_tensor_input(x["index"], [3, *x["shape"][1:]], strict=True)
        net.allocate_tensors()
        resized = net.get_input_details(), net.get_output_details()
        first = call(net, rng)
        net.tensor(x["index"])()[1] = 7
        net.invoke()
        return resized, first, net.tensor(y["index"])().copy()

    on_both(script, digits)


def test_preserved_tensors_have_their_true_values(digits):
    def script(net, rng):
        net.allocate_tensors()
        call(net, rng)
        return [net.get_tensor(tensor.index) for tensor in rq.load(digits).tensors]

    on_both(script, digits, experimental_preserve_all_tensors=True)


@pytest.mark.parametrize("name", ["keyword_svdf_int8", "wakeword_stateful_int8"])
def test_state_is_kept_and_reset_alike(name):
    def script(net, rng):
        net.allocate_tensors()
        before = [call(net, rng) for _ in range(30)]
        net.reset_all_variables()
        return before, [call(net, rng) for _ in range(3)]

    on_both(script, shared(f"corpus/models/{name}.tflite"))


def test_signature_runners(digits):
    def script(net, rng):
        runner = net.get_signature_runner()
        ((name, detail),) = runner.get_input_details().items()
        batches = [rng.integers(-128, 128, (n, *detail["shape"][1:]), np.int8) for n in (2, 1)]
        return [runner(**{name: x}) for x in batches], runner.get_output_details(), net.get_signature_list()

    on_both(script, digits)


def test_an_intermediate_tensor_is_never_read_from_reused_memory(digits, rng):
    net = ours.Interpreter(model_content=digits.read_bytes())
    net.allocate_tensors()
    call(net, rng)
    with pytest.raises(ValueError, match="pass experimental_preserve_all_tensors=True"):
        net.get_tensor(net._get_ops_details()[0]["outputs"][0])


@pytest.mark.parametrize(
    "mistake",
    [
        lambda net: net.set_tensor(0, np.zeros((1, 8, 8, 1), np.float32)),
        lambda net: net.set_tensor(0, np.zeros((8, 8), np.int8)),
        lambda net: net.get_tensor(999),
        lambda net: net.get_tensor_details(4),
        lambda net: net.get_signature_runner("missing"),
        lambda net: net.get_signature_runner()(wrong=np.zeros(1)),
        lambda net: net.resize_tensor_input(0, [1, 9, 9, 1], strict=True),
        lambda net: (net.resize_tensor_input(0, [2, 8, 8, 1]), net.invoke()),
        lambda net: type(net)(),
        lambda net: type(net)("no/such/file.tflite"),
        lambda net: type(net)(model_content=b"not a model at all"),
        lambda net: type(net)(model_content=b"x", num_threads=1.5),
    ],
)
def test_mistakes_raise_the_exception_that_litert_raises(digits, mistake):
    def script(net, rng):
        net.allocate_tensors()
        with pytest.raises((ValueError, RuntimeError)) as raised:
            mistake(net)
        return isinstance(raised.value, ValueError)

    on_both(script, digits)


def test_what_cannot_be_reproduced_is_said(digits):
    with pytest.raises(ValueError, match="loads no delegates"):
        ours.Interpreter(digits, experimental_delegates=[object()])
