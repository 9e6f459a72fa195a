"""Dumps in the forms that people make them."""

import re
from dataclasses import replace

import numpy as np
import pytest

import requant as rq
from support.dumps import litert_dump, off_by_one, sample_call
from support.lint_cases import chain

MODEL, X = sample_call()
NODE = MODEL.nodes[1]
TENSOR = MODEL.tensors[NODE.outputs[0]]


@pytest.fixture
def dump():
    """Every node's output, with one wrong code in TENSOR."""
    clean = litert_dump(MODEL, X)
    return clean | {TENSOR.index: off_by_one(clean[TENSOR.index])}


def assert_found(dump, ignored=()):
    result = rq.diff(MODEL, X, dump)
    assert (result.first.node, result.first.differing, result.ignored) == (NODE.index, 1, ignored)
    assert set(result.nodes["status"]) == {"same", "differs"}


def sanitised(tensor):
    return re.sub(r"\W", "_", tensor.name)


def negations(*names):
    """Return a chain of NEG whose tensors have these names."""
    graph = chain(*[("NEG", None)] * (len(names) - 1), start=None).subgraphs[0]
    tensors = [replace(tensor, name=name) for tensor, name in zip(graph.tensors, names, strict=True)]
    return rq.Model((replace(graph, tensors=tensors),))


ONES = np.ones((1, 8), np.float32)
KEYS = {
    "NumPy integer": lambda tensor: np.int64(tensor.index),
    "digits": lambda tensor: str(tensor.index),
    "name": lambda tensor: tensor.name,
    "sanitised name": sanitised,
}
VALUES = {
    "QArray": lambda codes, tensor: rq.QArray(codes, tensor.quantization),
    "bytes": lambda codes, tensor: codes.tobytes(),
    "flat": lambda codes, tensor: codes.ravel(),
    "no batch axis": lambda codes, tensor: codes[0],
    "uint8": lambda codes, tensor: codes.view(np.uint8),
    "list": lambda codes, tensor: codes.tolist(),
    "big-endian": lambda codes, tensor: codes.astype(">i4"),
    "column-major": lambda codes, tensor: np.asfortranarray(codes),
}
FILES = {
    "index": lambda tensor: f"{tensor.index}.bin",
    "no extension": lambda tensor: f"{tensor.index}",
    "upper case": lambda tensor: f"TENSOR_{tensor.index:03}.RAW",
    "index and name": lambda tensor: f"{tensor.index}_{sanitised(tensor)[:20]}.dat",
    "npy": lambda tensor: f"t{tensor.index}.NPY",
}


@pytest.mark.parametrize("form", KEYS)
def test_keys(dump, form):
    assert_found({KEYS[form](MODEL.tensors[index]): codes for index, codes in dump.items()})


@pytest.mark.parametrize("form", VALUES)
def test_values(dump, form):
    assert_found({index: VALUES[form](codes, MODEL.tensors[index]) for index, codes in dump.items()})


def test_an_archive(dump, tmp_path):
    np.savez(tmp_path / "dump.npz", **{MODEL.tensors[index].name: codes for index, codes in dump.items()})
    assert_found(str(tmp_path / "dump.npz"))


@pytest.mark.parametrize("form", FILES)
def test_a_folder_with_stray_files(dump, tmp_path, form):
    for index, codes in dump.items():
        with (tmp_path / FILES[form](MODEL.tensors[index])).open("wb") as file:
            np.save(file, codes) if form == "npy" else file.write(codes.tobytes())
    for stray in ("README.txt", f"{TENSOR.index}.json", "2024_log.bin", f"._{TENSOR.index}.bin"):
        (tmp_path / stray).write_text("stray")
    assert_found(tmp_path, tuple(sorted(("README.txt", f"{TENSOR.index}.json", "2024_log.bin"))))


@pytest.mark.parametrize("name", ["block_conv.1_0.bin", "block/conv.1:0.raw", "block-conv-1-0"])
def test_a_file_named_after_a_tensor(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    ONES.tofile(tmp_path / name)
    assert rq.diff(negations("x", "block/conv.1:0"), ONES, tmp_path).first.differing == 8


def test_names_that_are_digits():
    model = negations("x", "2", "1", "y")
    assert rq.diff(model, ONES, {"2": -ONES, "y": -ONES}).first is None
    assert rq.diff(model, ONES, {"2": ONES, "3": -ONES}).first is None
    with pytest.raises(ValueError, match=r"'2' is ambiguous.* \[1, 2\]"):
        rq.diff(model, ONES, {"2": ONES})


def test_names_that_sanitise_alike():
    model = negations("x", "a/b", "a;b")
    assert rq.diff(model, ONES, {"a;b": ONES}).first is None
    with pytest.raises(ValueError, match="'a_b' is ambiguous"):
        rq.diff(model, ONES, {"a_b": ONES})


CODES = np.zeros(TENSOR.shape, np.int8)


@pytest.mark.parametrize(
    ("dump", "error", "message"),
    [
        ({}, ValueError, "the output of no node"),
        ([CODES], TypeError, "not list"),
        ({1.5: CODES}, TypeError, "not float"),
        ({"nonesuch": CODES}, ValueError, "no tensor is named 'nonesuch'"),
        ({len(MODEL.tensors): CODES}, ValueError, "tensors run from 0"),
        ({-1: CODES}, ValueError, "tensors run from 0"),
        ({TENSOR.index: CODES.tobytes()[1:]}, ValueError, f"has {CODES.size - 1} values"),
        ({TENSOR.index: np.moveaxis(CODES, 3, 1)}, ValueError, "NCHW"),
        ({TENSOR.index: CODES.astype(float)}, TypeError, "not real values"),
        ({TENSOR.index: None}, TypeError, "is object"),
        ({TENSOR.index: CODES.astype(int) + 200}, ValueError, "200, which are not int8"),
        ({TENSOR.index: rq.QArray(CODES, rq.Quantization(77.0))}, ValueError, "scale=77"),
        ({TENSOR.index: CODES, TENSOR.name: CODES + 1}, ValueError, "names the same tensor"),
    ],
)
def test_an_entry_that_does_not_fit_raises(dump, error, message):
    with pytest.raises(error, match=message):
        rq.diff(MODEL, X, dump)


def test_a_bad_file_is_named(tmp_path):
    with pytest.raises(FileNotFoundError):
        rq.diff(MODEL, X, tmp_path / "absent")
    path = tmp_path / f"{TENSOR.index}.npy"
    path.write_bytes(b"not an array")
    with pytest.raises(ValueError, match=f"cannot read .*{path.name}"):
        rq.diff(MODEL, X, tmp_path)
    with pytest.raises(ValueError, match=r"neither an \.npz file nor a folder"):
        rq.diff(MODEL, X, path)
    np.savez(tmp_path / "objects.npz", **{str(TENSOR.index): np.array([None])})
    with pytest.raises(ValueError, match=r"cannot read .*objects\.npz"):
        rq.diff(MODEL, X, tmp_path / "objects.npz")
