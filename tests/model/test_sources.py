"""Models as C source and in bundles."""

import shutil
import subprocess
import zipfile

import numpy as np
import pytest

import requant as rq
from requant._model import bundles, c_reader, c_writer
from support.graphs import const, one_op, var
from support.shared import shared, shared_files
from support.sources import STYLES, as_litertlm, as_task, as_xxd

EVERY_BYTE = const(np.arange(256, dtype=np.uint8))
MODEL = rq.load(one_op("RESHAPE", [EVERY_BYTE], [var("uint8", (256,))]).to_bytes())
OTHER = rq.load(one_op("NEG", [var("float32", (2,))], [var("float32", (2,))]).to_bytes())
DATA, XXD = MODEL.to_bytes(), as_xxd(MODEL.to_bytes())


@pytest.mark.parametrize("style", STYLES)
def test_source_as_generators_write_it(style):
    source = STYLES[style](DATA)
    assert rq.load(source.encode()) == MODEL
    for encoding in ("utf-8-sig", "utf-16", "cp1252"):
        assert rq.load(f"// Mod\u00e8le \u2014\n{source}".replace("\n", "\r\n").encode(encoding)) == MODEL
    assert rq.load(f"// A model\n{source}".replace("\n", "\r").encode()) == MODEL


@pytest.mark.parametrize(
    "sizes", [range(40_000), pytest.param(range(40_000, 1 << 30), marks=pytest.mark.slow)]
)
def test_public_models_come_back_from_source(sizes, tmp_path):
    paths = map(shared, shared_files("corpus/**/*.tflite", "corpus/**/*.circle"))
    models = [rq.load(path) for path in paths if path.stat().st_size in sizes]
    assert len(models) > 40
    for model in models:
        model.save(tmp_path / "net.cc")
        assert rq.load(tmp_path / "net.cc") == model


@pytest.mark.skipif(not (shutil.which("cc") and shutil.which("c++")), reason="needs C and C++ compilers")
@pytest.mark.parametrize(
    ("name", "array", "compiler"),
    [
        ("1 é-net.c", "g_1_net_tflite", ["cc", "-std=c99"]),
        ("net.cc", "net_tflite", ["c++", "-std=c++11"]),
        ("int.h", "int_tflite", ["cc", "-std=c99"]),
    ],
)
def test_saved_source_compiles_to_the_aligned_file(name, array, compiler, tmp_path):
    MODEL.save(tmp_path / name)
    is_header, main = name.endswith(".h"), tmp_path / ("main.cc" if name.endswith(".cc") else "main.c")
    declared = f"extern const unsigned char {array}[];\nextern const unsigned int {array}_len;\n"
    main.write_text(
        (2 * f'#include "{name}"\n' if is_header else declared) + "#include <stdio.h>\nint main(void) {\n"
        f'  for (unsigned i = 0; i < {array}_len; i++) printf("%02x", {array}[i]);\n'
        f"  return (int)((size_t){array} % 16);\n}}\n"
    )
    flags = ["-Wall", "-Wextra", "-pedantic", "-Werror", "-o", "main"]
    subprocess.run([*compiler, *flags, main, *([] if is_header else [name])], cwd=tmp_path, check=True)
    assert subprocess.check_output([tmp_path / "main"], text=True) == DATA.hex()
    assert rq.load(tmp_path / name) == MODEL


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ((as_xxd(OTHER.to_bytes(), "a") + STYLES["attributes"](DATA)).encode(), ["a", "net"]),
        (f"#if A\n{as_xxd(OTHER.to_bytes(), 'm')}#else\n{as_xxd(DATA, 'm')}#endif".encode(), ["m", "m@2"]),
        (
            as_task({"A": OTHER.to_bytes(), "labels.txt": b"cat", "hand.task": as_task({"b.tflite": DATA})}),
            ["A", "hand.task/b.tflite"],
        ),
        (as_litertlm({"embedder": OTHER.to_bytes(), "decoder": DATA}), ["embedder", "decoder"]),
    ],
    ids=["source", "branches", "task", "litertlm"],
)
def test_one_of_several_models_is_picked_by_name(content, names, tmp_path):
    (path := tmp_path / "both").write_bytes(content)
    with pytest.raises(rq.ModelError) as refusal:
        rq.load(path)
    assert f"2 models: {', '.join(names)}. Pick one by its name, as in {path}::{names[0]}" in str(
        refusal.value
    )
    assert [rq.load(f"{path}::{name}") for name in names] == [OTHER, MODEL]
    with pytest.raises(rq.ModelError, match=f"no model 'c', but {names[0]}"):
        rq.load(f"{path}::c")


def test_files_that_others_made():
    case = shared("cases/c-array-and-task")
    assert rq.load(case / "bundle.task") == rq.load(
        zipfile.ZipFile(case / "bundle.task").read("inner.tflite")
    )
    assert [node.op for node in rq.load(case / "model.cc").nodes] == 2 * ["FULLY_CONNECTED"]
    chat = rq.load(shared("exports/llama.litertlm"))
    assert "decode" in [signature.key for signature in chat.signatures]


def without_line(text, number):
    lines = text.splitlines(keepends=True)
    return "".join(lines[: number - 1] + lines[number:])


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (XXD[:1000], "line 15: the array net_tflite has no closing brace"),
        (XXD.replace("0xfe", "0xfg", 1), "has '0xfg', which is no 8-bit integer"),
        (XXD.replace("0xfe", "0x1fe", 1), "no 8-bit integer"),
        (XXD.replace("0xfe,", "0xfe", 1), "no 8-bit integer"),
        (XXD.replace("0xfe", "", 1), "has ''"),
        (XXD.replace("\n  0x", "\n  ...\n  0x", 2).replace("...\n", "", 1), r"line 3: .* has '\.\.\."),
        (without_line(XXD, 9), f"has {len(DATA) - 12} values, but its length is given as {len(DATA)}"),
        (STYLES["hex string"](DATA)[:500], "string that does not end"),
        (STYLES["hex string"](DATA).replace("\\xfe", "\\xfe1"), "stands for no byte"),
        ("extern const unsigned char net[];", "if it only declares one"),
        (as_task({"labels.txt": b"cat"}), "zip archive with no model"),
        (as_task({"a": DATA})[:-30], "cut off or damaged"),
        (flipped(as_task({"a": DATA + bytes(9000)}), 9000), "CRC"),
        (as_task({"a": DATA[:100]}), "in a: the file is truncated"),
        (as_task({"a": DATA}, zipfile.ZIP_BZIP2), "not packed by deflate"),
        (as_litertlm({"a": DATA})[:-100], "cut off or damaged"),
        (as_litertlm({}), "no model in it"),
        (flipped(as_litertlm({"a": DATA}), 9), "format version 257"),
        (flipped(as_litertlm({"a": DATA}), 28), "the limit is 1,048,576"),
    ],
    ids=lambda value: "" if len(value) > 40 else None,
)
def test_damage_is_named(content, cause):
    with pytest.raises(rq.ModelError, match=cause):
        rq.load(content.encode() if isinstance(content, str) else content)


def test_a_stale_length_is_warned_of():
    with pytest.warns(UserWarning, match="its length is given as 99: either that is stale"):
        assert rq.load(XXD.replace(f"= {len(DATA)};", "= 99;").encode()) == MODEL


def test_limits(tmp_path, monkeypatch):
    with (tmp_path / "huge.cc").open("wb") as file:
        file.write(XXD.encode())
        file.truncate(c_reader.MAX_SOURCE_BYTES + 1)
    with pytest.raises(rq.ModelError, match="the limit for source is 268,435,456"):
        rq.load(tmp_path / "huge.cc")
    with pytest.raises(rq.ModelError, match="more members than the limit"):
        rq.load(as_task(dict.fromkeys(map(str, range(bundles.MAX_MEMBERS + 1)), b"")))
    task = bytearray(as_task({"a": DATA + bytes(9000)}, zipfile.ZIP_DEFLATED))
    task[task.rindex(b"PK\x01\x02") + 27] = 0x7F  # the top byte of its size
    with pytest.raises(rq.ModelError, match="unpacks to more than the limit"):
        rq.load(task)
    assert 6.2 * c_writer.MAX_MODEL_BYTES < c_reader.MAX_SOURCE_BYTES
    monkeypatch.setattr(c_writer, "MAX_MODEL_BYTES", 100)
    with pytest.raises(rq.ModelError, match="the limit for C source"):
        MODEL.save(tmp_path / "net.c")
