"""Mutates valid files. The reader must answer with a Model or a ModelError, and so must what takes the Model.

The run is seeded. REQUANT_FUZZ_ITERATIONS (per seed file) or REQUANT_FUZZ_SECONDS (in all) lengthens it, and
REQUANT_FUZZ_SEED changes it. A failing input is left in the test's temporary folder.
"""

import io
import itertools
import os
import random
import time
import zipfile
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest

from requant import ModelError
from requant._model import Quantization, Signature, load
from support import bindings, sources
from support.graphs import const, one_op, var
from support.shared import shared

ITERATIONS = int(os.environ.get("REQUANT_FUZZ_ITERATIONS", 250))
SECONDS = float(os.environ.get("REQUANT_FUZZ_SECONDS", 0))
SEED = os.environ.get("REQUANT_FUZZ_SEED", "0")

EDGES = [
    0,
    1,
    2,
    4,
    127,
    128,
    255,
    2**15,
    2**16 - 1,
    2**20,
    0x7F800001,
    2**31 - 1,
    2**31,
    2**32 - 4,
    2**32 - 1,
]
X = var("float32", (1, 4))


def with_attachments():
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as file:
        file.writestr(zipfile.ZipInfo("labels.txt"), "cat\ndog\n")
    return replace(
        one_op("CAST", [const(np.int8([[1, 2, 3, 4]]), (0.5, 3))], [X]),
        signatures=[Signature("main", 0, {}, {"y": 1})],
        metadata={"note": b"text"},
        trailer=archive.getvalue(),
        extra={"buffers_outside": True},
    )


def blockwise():
    weights = const(np.ones((2, 4)), Quantization([1, 2, 3, 4], [0, 1, 0, 1], block_size=2), "int4")
    return one_op("FULLY_CONNECTED", [X, weights, None], [X])


def small():
    return one_op("NEG", [X], [X]).to_bytes()


BUILT = {
    "sparse": lambda: bindings.pack(bindings.sparse_model()),
    "blockwise": lambda: blockwise().to_bytes(),
    "attachments": lambda: with_attachments().to_bytes(),
    "detection": lambda: one_op("TFLite_Detection_PostProcess", [X], [X], num_classes=2).to_bytes(),
    "transpose_bias": lambda: one_op("Convolution2DTransposeBias", [X], [X], stride_w=2).to_bytes(),
    "task": lambda: sources.as_task(
        {"a.task": sources.as_task({"b": small()}, zipfile.ZIP_DEFLATED), "c": b"d"}
    ),
    "litertlm": lambda: sources.as_litertlm({"a": small()}, block=320),
    "array": lambda: sources.STYLES["attributes"](small()).encode(),
    "words": lambda: sources.STYLES["words"](small()).encode(),
    "string": lambda: sources.STYLES["legible string"](small()).encode(),
}
SEEDS = [
    *BUILT,
    "models/hello_world_int8.tflite",
    "circle/conv2d_int8.circle",
    "circle/lstm_int8.circle",
    "circle/gru_f32.circle",
    "circle/while_custom_op.circle",
]


def mutate(content, chance):
    data = bytearray(content)
    for _ in range(chance.choice([1, 1, 2, 3, 8])):
        width = chance.choice([1, 2, 4, 4])
        at, other = (chance.randrange(len(data) // width) * width for _ in range(2))
        old = int.from_bytes(data[at : at + width], "little")
        new = chance.choice(
            [
                chance.choice(EDGES),
                chance.randrange(256),
                old ^ 1 << chance.randrange(8 * width),
                old + chance.randint(-8, 8) * chance.choice([1, 4]),
                other - at,  # an offset to another place
                int.from_bytes(data[other : other + width], "little"),
            ]
        )
        data[at : at + width] = (new % 256**width).to_bytes(width, "little")
    return bytes(data[: chance.randrange(len(data))] if chance.random() < 0.03 else data)


def exercise(content):
    """Return whether the file loads."""
    try:
        model = load(content)
    except ModelError:
        return False
    repr([model, model.tensors, model.nodes])
    with suppress(ModelError):
        model.dequantized()
    try:
        saved = model.to_bytes()
    except ModelError:
        return True
    assert len(load(saved).nodes) == len(model.nodes)
    return True


@pytest.mark.filterwarnings("ignore:the array .* either that is stale")
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", SEEDS)
def test_mutated_files_load_or_raise_model_error(name, tmp_path):
    content = BUILT[name]() if name in BUILT else shared(f"corpus/{name}").read_bytes()
    chance, deadline = random.Random(SEED + name), time.monotonic() + SECONDS / len(SEEDS)
    loaded = 0
    for count in itertools.count(1):
        mutant = mutate(content, chance)
        try:
            loaded += exercise(mutant)
        except BaseException as error:
            (tmp_path / "input").write_bytes(mutant)
            error.add_note(f"mutant {count} is in {tmp_path / 'input'}")
            raise
        if count >= ITERATIONS and time.monotonic() >= deadline:
            break
    print(f"{name}: {count} mutants, {loaded} loaded")
    assert 0 < loaded < count
