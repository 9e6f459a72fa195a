"""Text logs as boards print them and people save them. LiteRT stands in for the board."""

import functools
import os
import random
import textwrap
import zlib

import numpy as np
import pytest

import requant as rq
from requant._diff import log
from requant._diff.dump import read_dump
from support import dumps
from support.graphs import one_op, var

MODEL, X = dumps.sample_call()
LAST = MODEL.outputs[0].index
ITERATIONS = int(os.environ.get("REQUANT_FUZZ_ITERATIONS", 250))


@functools.cache
def right():
    return dumps.litert_dump(MODEL, X)


def listed(values, spell=str, comma=", "):
    return comma.join(map(spell, values.ravel().tolist()))


def plain(dump, head="tensor {0}: ", spell=str, comma=", "):
    return "".join(
        f"{head.format(i, MODEL.tensors[i].name)}{listed(v, spell, comma)}\n" for i, v in dump.items()
    )


def checksums(dump, form="tensor {}: crc32 {:#010x}\n"):
    return "".join(form.format(index, zlib.crc32(values.tobytes())) for index, values in dump.items())


def stamped(text, stamp):
    return "".join(stamp.format(7 * at, at % 60) + line for at, line in enumerate(text.splitlines(True)))


def folded(text, width=80):
    return "".join(
        line[at : at + width] + "\n" for line in text.splitlines() for at in range(0, len(line), width)
    )


def filled(text):
    return "".join(textwrap.fill(line, 70, break_on_hyphens=False) + "\n" for line in text.splitlines())


def in_rows(dump, comma):
    rows = {i: np.array_split(v.ravel(), -(-v.size // 16)) for i, v in dump.items()}
    return "".join(
        f"tensor {i}:\n" + "".join(listed(row, str, comma) + "\n" for row in rows[i]) for i in rows
    )


def among_others(text):
    noise = ["ets Jun  8 2016 00:22:57", "heap: 20480", "12:30:01 wifi up", "3: 97", "tensor 12 scale: 0.02"]
    noise += ["tensor arena: 4096 bytes", "", "-----", "sample 13: 4, 5", "output: 7", "tensor 20: 10 bytes"]
    return (
        "".join(f"{noise[at % len(noise)]}\n{line}" for at, line in enumerate(text.splitlines(True))) + "42\n"
    )


ARDUINO, ESP_IDF = "12:00:{1:02}.{0:03} -> ", "\x1b[0;32mI ({0}) app: "
FORMS = {
    "plain": plain,
    "names": lambda dump: plain(dump, "{1}: "),
    "bare indices": lambda dump: plain(dump, "{0}: "),
    "mixed keys": lambda dump: (
        plain(dump).replace("tensor 13", "13").replace("tensor 14", MODEL.tensors[14].name)
    ),
    "described": lambda dump: plain(dump, "node 1 Tensor {0} ({1}) int8 = [").replace("\n", "]\n"),
    "no colon": lambda dump: plain(dump, "tensor {0} ", comma=" "),
    "csv": lambda dump: plain(dump, "tensor_{0},", comma=","),
    "unsigned": lambda dump: plain(dump, spell=lambda code: str(code % 256), comma="\t"),
    "hex": lambda dump: plain(dump, spell=lambda code: f"0x{code % 256:02X}", comma=" "),
    "%#x": lambda dump: plain(dump, spell=lambda code: hex(code % 2**32)),
    "arduino": lambda dump: stamped(filled(plain(dump)), ARDUINO),
    "esp-idf": lambda dump: stamped(filled(plain(dump)), ESP_IDF).replace("\n", "\x1b[0m\n"),
    "colours as signs": lambda dump: FORMS["esp-idf"](dump).replace("\x1b", "\u241b"),
    "colours pasted": lambda dump: FORMS["esp-idf"](dump).replace("\x1b", ""),
    "zephyr": lambda dump: stamped(plain(dump, "{1}: "), "[00:00:{1:02}.{0:03},000] <inf> main: "),
    "epoch": lambda dump: stamped(in_rows(dump, " "), "1712345678.{0:03} "),
    "iso": lambda dump: stamped(plain(dump, "{0}: "), "[2026-01-02T03:04:{1:02}] "),
    "folded": lambda dump: folded(stamped(plain(dump), ARDUINO)),
    "folded names": lambda dump: folded(plain(dump, "{1}: "), 40),
    "folded and stamped": lambda dump: stamped(folded(plain(dump, comma=" ")), ARDUINO),
    "folded and trimmed": lambda dump: folded(plain(dump, comma=" ")).replace(" \n", "\n"),
    "rows": lambda dump: in_rows(dump, ", "),
    "a value to a line": lambda dump: plain(dump, "tensor {0}:\n", comma="\n"),
    "println": lambda dump: stamped(plain(dump, comma="\n"), ARDUINO),
    "among others": lambda dump: among_others(filled(plain(dump))),
    "one line": lambda dump: plain(dump).replace("\n", " "),
    "looping": lambda dump: (3 * plain(dump))[500:-9000],
    "unended": lambda dump: plain(dump).rstrip(),
    "crlf": lambda dump: filled(plain(dump)).replace("\n", "\r\n"),
    "cr": lambda dump: filled(plain(dump)).replace("\n", "\r"),
    "crcrlf": lambda dump: folded(plain(dump)).replace("\n", "\r\r\n"),
    "utf-16": lambda dump: plain(dump).encode("utf-16"),
    "boot noise": lambda dump: b"\xff\x00\x81\xfe rst\n" + plain(dump).encode("utf-8-sig"),
}


@pytest.fixture
def saved(tmp_path):
    def save(content):
        (tmp_path / "serial.log").write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / "serial.log"

    return save


@pytest.mark.parametrize("form", FORMS)
def test_a_log_gives_the_values_that_were_printed(form, saved, rng):
    """Also where they are nothing like the target's, which help to choose among readings."""
    other = {index: rng.integers(-128, 128, values.shape, np.int8) for index, values in right().items()}
    for printed in (right(), other):
        values = read_dump(saved(FORMS[form](printed)), MODEL, right()).values
        np.testing.assert_equal(values, printed)


@pytest.mark.parametrize("form", ["tensor {}: crc32 {:#x}", "tensor {} CRC={:08X}", "t{}: checksum: {:d} ok"])
def test_checksums_alone_pass_or_find_the_node(form, saved):
    assert set(
        rq.diff(
            MODEL, X, saved(among_others(checksums(right(), form + "\n")) + "tensor 20: 10 bytes\n")
        ).nodes.status
    ) == {"same"}
    wrong = right() | {15: dumps.off_by_one(right()[15])}
    result = rq.diff(MODEL, X, saved(stamped(checksums(wrong, form + "\n"), ESP_IDF)))
    assert (result.first.node, result.first.cause, result.first.differing) == (3, "different-result", None)
    assert list(result.nodes.status).count("same") == 8
    assert "checksum differs" in repr(result) and "checksum differs" in result._repr_html_()


@pytest.mark.parametrize("end", ["\n", "", " ", "; "])
@pytest.mark.parametrize("spell", [str, lambda signed: hex(signed % 2**64)])
def test_checksums_may_be_signed_and_share_a_line(spell, end, saved):
    signed = {i: int(np.uint32(zlib.crc32(values)).view(np.int32)) for i, values in right().items()}
    assert min(signed.values()) < 0
    text = "".join(f"tensor {index}: crc32 {spell(value)}{end}" for index, value in signed.items())
    assert set(rq.diff(MODEL, X, saved(text + "\n")).nodes.status) == {"same"}


def test_a_checksum_that_lost_a_digit_is_not_blamed_on_its_node(saved):
    line = checksums({12: right()[12]})
    for at in range(len(line) - 9, len(line) - 1):
        with pytest.raises(ValueError, match=r"tensor 12 .* lacks digits"):
            rq.diff(MODEL, X, saved(line[:at] + line[at + 1 :]))


@pytest.mark.parametrize("other", ["scores: 13, 5, 7, 9", "layer 0: 70, 27, 3", "tnsor 13: crc32 0x1c291ca3"])
def test_the_first_value_after_an_unknown_label_is_no_index(other, saved):
    result = rq.diff(MODEL, X, saved(f"{other}\n{checksums(right())}"))
    assert (result.first, result.ignored) == (None, ("serial.log:1",))


def test_checksums_show_another_targets_arithmetic_and_another_input(saved):
    result = rq.diff(MODEL, X, saved(checksums(right())), target="xnnpack")
    assert result.first.cause == "target-rounding" and "litert" in result.explained_by
    assert "skipped" in set(result.nodes.status)
    result = rq.diff(MODEL, -X, saved(checksums({MODEL.inputs[0].index: X} | right())))
    assert (result.first.cause, result.first.node) == ("different-input", None)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda text: text[:3000], r"serial.log:1', for tensor 12 .* is cut off: it has \d+ of its 1,024"),
        (lambda text: text[:-2], "tensor 20 .* ends within its last value"),
        (lambda text: text.replace("-128, ", "", 1), "tensor 12 .* cut off: it has 1,023"),
        (
            lambda text: filled(text).replace("\n", " wifi: up\n", 3).replace(" wifi: up", "", 1),
            "12 .* cut off",
        ),
        (lambda text: text.replace("-128", "-1\ufffd8", 1), "tensor 12 .* garbled in line 1"),
        (lambda text: text.replace(": ", ": 1, ", 1), "more values than the 1,024"),
        (lambda text: text.replace("-128", "-300", 1), "not int8"),
        (lambda text: text.replace("-128", "0.25", 1), "print its codes"),
        (lambda text: text.replace("-128", "7f", 1), "with 0x before it"),
        (lambda text: text + text.replace("-128", "-127", 1), "differs between lines 1 and 10"),
        (lambda text: text + "tensor 12: crc32 0x12345678\n", "do not have the checksum"),
        (lambda text: "tensor 12: crc32 0x1234", "may be cut off"),
        (lambda text: "tensor 12: 0x1c291ca3\n", "print 'crc32' before it"),
        (lambda text: text[:-2] + "\nrst:0x1\n", "tensor 20 .* seems cut off within its last value"),
        (lambda text: text + "tensor 99: 1, 2\n", "tensor 99 in .* run from 0 to 20"),
        (lambda text: "hello\n", "nor a log"),
        (lambda text: "\n" * log.MAX_LOG_LINES, "more lines than the limit"),
    ],
)
def test_damage_is_named(change, cause, saved):
    with pytest.raises(ValueError, match=cause):
        rq.diff(MODEL, X, saved(change(plain(right()))))


def test_a_huge_log_is_refused(saved):
    os.truncate(path := saved("tensor 12: 1"), log.MAX_LOG_BYTES + 1)
    with pytest.raises(ValueError, match="larger than the limit"):
        rq.diff(MODEL, X, path)


def test_values_that_name_no_tensor_are_reported(saved):
    result = rq.diff(MODEL, X, saved(plain(right()).replace("tensor 13", "conv_two")))
    assert result.ignored == ("serial.log:2",) and result.nodes.status[1] == "not dumped"


@pytest.mark.parametrize("form", ["{:.9g}", "{:g}", "{:e}", "{:f}", "{:.2f}"])
def test_floats_are_compared_as_far_as_they_were_printed(form, saved):
    model, x = (
        one_op("NEG", [var("float32", (3,))], [var("float32", (3,))]),
        np.float32([1 / 3, -0.00271, 0.07]),
    )
    result = rq.diff(model, x, saved(f"tensor 1: {listed(-x, form.format)}\n"))
    assert result.first is None
    assert ("finer difference would not show" in repr(result)) == form.endswith("f}")
    assert rq.diff(model, x, saved(f"tensor 1: {listed(-x * 1.04, form.format)}\n")).first.node == 0
    assert rq.diff(model, x, saved("tensor 1: 0, 0, 0\n")).first.node == 0
    unsure = rq.diff(model, x, saved(checksums({1: np.nextafter(-x, 1)}))).first
    assert unsure.severity == "warning" and "a checksum cannot tell" in unsure.message


def test_a_folder_of_text_files(tmp_path):
    np.savetxt(tmp_path / "12.txt", right()[12].ravel(), header="conv")
    np.savetxt(tmp_path / "tensor_13.CSV", right()[13].reshape(-1, 16), "%d", ",")
    right()[14].tofile(tmp_path / "14.bin")
    (tmp_path / "rest.log").write_text(checksums({i: v for i, v in right().items() if i > 14}))
    (tmp_path / "notes.txt").write_text("Run 3, on the old board.\n")
    result = rq.diff(MODEL, X, tmp_path)
    assert (set(result.nodes.status), result.ignored) == ({"same"}, ("notes.txt",))
    np.savetxt(tmp_path / "12.txt", right()[12].ravel(), "%d", header="0", comments="")  # as pandas writes it
    with pytest.raises(ValueError, match=r"12\.txt.* more values"):
        rq.diff(MODEL, X, tmp_path)


def test_a_log_that_stops_anywhere_is_never_misread(saved):
    small = {index: right()[index] for index in (19, 20)}
    for text in (plain(small), folded(plain(small), 23), FORMS["hex"](small), checksums(small)):
        for end in range(len(text)):
            try:
                dump = read_dump(saved(text[:end]), MODEL, right())
            except ValueError:
                continue
            assert all(np.array_equal(values, small[index]) for index, values in dump.values.items())
            assert all(zlib.crc32(small[index]) in stated for index, stated in dump.checksums.items())


def test_a_board_may_restart_anywhere(saved):
    small = {index: right()[index] for index in (19, 20)}
    for text in (plain(small), FORMS["hex"](small), checksums(small)):
        for end in range(len(text)):
            dump = read_dump(saved(f"{text[:end]}\nrst:0x1 (POWERON_RESET)\n{text}"), MODEL, right())
            np.testing.assert_equal(dump.values, small if dump.values else {})
            assert dump.values or all(zlib.crc32(small[index]) in dump.checksums[index] for index in small)


def test_mutated_logs_are_read_or_raise_value_error(saved):
    chance = random.Random(os.environ.get("REQUANT_FUZZ_SEED", "0"))
    small = {index: right()[index] for index in (18, 19, 20)}
    seeds = [checksums(small), *(form(small) for form in FORMS.values())]
    inserts = [
        b"",
        b"\n",
        b":",
        b" ",
        b"-",
        b"e9",
        b"0x",
        b"nan",
        b"tensor 5",
        b"crc ",
        b"9" * 30,
        b"\xd9\xa3",
    ]
    models = [MODEL, MODEL.dequantized()]
    read = 0
    for _ in range(ITERATIONS):
        seed = chance.choice(seeds)
        content = bytearray(seed.encode() if isinstance(seed, str) else seed)
        for _ in range(chance.choice([1, 1, 2, 8])):
            at = chance.randrange(len(content) + 1)
            content[at : at + chance.choice([0, 1, 9])] = chance.choice([*inserts, chance.randbytes(1)])
        model = chance.choice(models)
        expected = {index: values.astype(model.tensors[index].dtype) for index, values in small.items()}
        try:
            read += bool(read_dump(saved(bytes(content)), model, expected))
        except ValueError as error:
            assert "serial.log" in str(error) or "the dump" in str(error), bytes(content)
    assert 0 < read < ITERATIONS


def test_values_beyond_the_right_ones_are_not_passed_over(tmp_path):
    row = listed(right()[LAST])
    (path := tmp_path / "serial.log").write_text(f"tensor {LAST}: {row},\n{row},\n")
    with pytest.raises(ValueError, match="has more values than"):
        rq.diff(MODEL, X, path)
