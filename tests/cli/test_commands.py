"""demo, inspect, run, compare, lint, diff and bench, held against LiteRT where they give figures."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import requant as rq
from requant._model import Builder
from support import dumps, oracle
from support.presenting import badly_calibrated
from support.shared import shared


@pytest.fixture(scope="module")
def codes(digits):
    q = digits.int8_model.inputs[0].quantization
    return np.clip(np.rint(digits.x / np.float32(q.scale)) + q.zero_point, -128, 127).astype(np.int8)


@pytest.fixture(scope="module")
def scores(digits, codes):
    """LiteRT's real outputs for the int8 sample."""
    calls = oracle.run(digits.int8_model.to_bytes(), [[x[None]] for x in codes], "litert")
    return digits.int8_model.outputs[0].quantization.dequantize([call[0][0] for call in calls])


@pytest.fixture(scope="module")
def top1(digits, scores):
    return np.mean(scores.argmax(axis=1) == digits.y)


def test_demo_shows_accuracy_and_every_layer_in_80_columns(cli, digits, top1):
    status, out, err = cli("demo")
    assert (status, err) == (0, "")
    assert re.search(rf"Candidate top-1 +{top1:.2%}", out)
    assert re.findall(r"^ +\d+  ([A-Z_2]+) ", out, re.MULTILINE) == [n.op for n in digits.int8_model.nodes]
    assert max(map(len, out.splitlines())) <= 80


def test_compare_on_resnet8(cli):
    models = [shared(f"corpus/models/resnet8_{kind}.tflite") for kind in ("f32", "int8")]
    status, out, _ = cli("compare", *models, shared("corpus/data/cifar10_test.npz"))
    assert status == 0
    assert [float(x) for x in re.findall(r"top-1 +([\d.]+)%", out)] == pytest.approx([88, 88], abs=0.5)
    assert out.count("CONV_2D") == 9 and "No findings." in out


def test_compare_takes_its_files_in_any_natural_way(cli, digits, top1):
    np.save("x.npy", digits.x)
    np.savetxt("y.txt", digits.y, "%d")
    pair = digits.float_path, digits.int8_path
    for arguments in (
        (*pair, digits.test_path),
        ("--data", digits.test_path, *pair),
        (*pair, "--labels", "y.txt", "x.npy"),
        (digits.int8_path, "--threads", 1, digits.test_path),
    ):
        assert cli("compare", *arguments, "--json").json["accuracy"]["candidate"] == top1


def test_compare_of_a_model_with_itself_is_still_json(cli, digits):
    document = cli("compare", digits.int8_path, digits.test_path, "--reference-target=litert", "--json").json
    assert {layer["sqnr_db"] for layer in document["layers"]} == {"inf"}
    assert document["layers"][-1]["weight_sqnr_db"] is None


@pytest.mark.filterwarnings("default:input .* represents")
def test_compare_fails_its_requirement_and_still_reports(cli, digits):
    badly_calibrated(digits.float_model, digits.calibration).save("bad.tflite")
    files = digits.float_path, "bad.tflite", digits.test_path
    status, out, err = cli("compare", *files, "--max-drop", "1%", "--report", "layers.csv")
    assert status == 1 and "range-too-wide" in out and "Remedy:" in out and Path("layers.csv").exists()
    assert "more than 0.01" in err and "Remedy:" not in err
    ran = cli("compare", *files, "--min-sqnr", 20, "--json")
    assert ran.status == 1 and "below 20 dB" in ran.json["failure"]
    assert cli("compare", *files, "--max-drop", 0.99, "--min-sqnr", -100).status == 0


def test_run_saves_what_litert_computes(cli, digits, codes, scores, top1):
    status, out, _ = cli("run", digits.int8_path, digits.test_path, "-o", "out.npz")
    assert status == 0 and f"{top1:.2%}" in out
    np.testing.assert_array_equal(np.load("out.npz")["output_0"], scores)
    np.save("codes.npy", codes)
    document = cli("run", digits.int8_path, "--codes", "codes.npy", "--json").json
    assert document["top1"] is None
    np.testing.assert_array_equal(document["outputs"][0]["values"], scores)


def test_size_mean_and_scale_apply_to_a_folder_of_images(cli):
    graph = Builder()
    x, y = graph.input("float32", (1, 2, 4, 3)), graph.tensor("float32", (1, 2, 4, 3))
    graph.node("NEG", [x], [y])
    graph.model([y]).save("neg.tflite")
    Path("images").mkdir()
    Image.new("RGB", (9, 7), (10, 20, 40)).save("images/a.png")
    options = "--size", "2x4", "--mean", "2,4,8", "--scale", "1/8"
    assert cli("run", "neg.tflite", "images", *options, "-o", "y.npy").status == 0
    np.testing.assert_array_equal(np.load("y.npy"), np.broadcast_to([-1, -2, -4], (1, 2, 4, 3)))


def test_inspect_describes_the_file(cli, digits):
    document = cli("inspect", digits.int8_path, "--json").json
    assert document["runs"] and document["operators"]["CONV_2D"] == 3
    assert document["outputs"][0]["scale"] == 1 / 256 and document["outputs"][0]["zero_point"] == -128
    out = cli("inspect", digits.int8_path, "--tensors").out
    assert re.search(r"SOFTMAX .* 0\.003906 +-128", out) and "Runs on litert." in out


def test_inspect_and_lint_name_what_cannot_run(cli):
    graph = Builder()
    x, y = graph.input("float32", (1,)), graph.tensor("float32", (1,))
    graph.node("Mystery", [x], [y])
    graph.model([y]).save("custom.tflite")
    for target in ("litert", "hexagon"):
        status, out, _ = cli("inspect", "custom.tflite", "--target", target)
        assert status == 0 and "Mystery" in out.partition(f"Cannot run on {target}")[2]
    ran = cli("lint", "custom.tflite", "--json")
    assert ran.status == 1 and "Mystery" in ran.json["findings"][0]["message"]


def test_inspect_gives_each_nodes_place_on_hexagon(cli):
    arguments = "inspect", shared("bench/unet_int8.tflite"), "--target", "hexagon"
    nodes = cli(*arguments, "--json").json["offload"]
    (refused,) = [node for node in nodes if not node["offloaded"]]
    assert "dilat" in refused["reason"] and refused["partition"] is None
    assert [node["op"] for node in nodes if node["hazard"]] == ["RELU"] * 3
    out = cli(*arguments).out
    assert refused["reason"] in " ".join(out.split()) and out.count(", hazard") == 3
    careful = cli(*arguments, "--hazards", "cpu", "--json").json["offload"]
    assert not any(node["offloaded"] for node in careful if node["op"] == "RELU")


def test_lint_passes_a_healthy_model_and_fails_saturated_biases(cli, digits):
    assert cli("lint", digits.int8_path) == (0, "No findings for litert.\n", "")
    status, out, _ = cli("lint", shared("corpus/models/vww_mobilenet_int8.tflite"))
    assert status == 1 and "saturated-bias" in out


def test_diff_finds_a_planted_error(cli, digits, codes):
    model, x = digits.int8_model, codes[3:4]
    dump = {str(index): values for index, values in dumps.litert_dump(model, x).items()}
    np.savez("good.npz", **dump)
    np.save("codes.npy", x)
    x.tofile("input.bin")
    for given in (["codes.npy"], ["input.bin"], [digits.test_path, "--sample", 3]):
        assert cli("diff", digits.int8_path, *given, "good.npz").status == 0
    assert "--sample" in cli("diff", digits.int8_path, digits.test_path, "good.npz").err

    key = str(model.nodes[2].outputs[0])
    np.savez("bad.npz", **dump | {key: dumps.off_by_one(dump[key])})
    ran = cli("diff", digits.int8_path, "codes.npy", "bad.npz", "--json")
    assert (ran.status, ran.json["first"]["node"], ran.json["first"]["differing"]) == (1, 2, 1)
    assert "node 2" in cli("diff", digits.int8_path, "codes.npy", "bad.npz", "--save", "case.tflite").out
    assert [node.op for node in rq.load("case.tflite").nodes] == [model.nodes[2].op]


def test_bench_accounts_for_every_node(cli, digits):
    document = cli("bench", digits.int8_path, "--runs", 3, "--threads", 1, "--json").json
    assert document["runs"] == 3 and 0 < document["min_ms"] <= document["median_ms"] <= document["p90_ms"]
    assert sum(row["nodes"] for row in document["operators"]) == len(digits.int8_model.nodes)
    assert sum(row["share"] for row in document["operators"]) == pytest.approx(1)
    assert "kernel" in cli("bench", digits.float_path, "--runs", 1, "--nodes").out


def test_targets_lists_them_or_holds_them_against_each_other(cli, digits, top1):
    assert re.findall(r"^(\S+)  ", cli("targets")[1], re.MULTILINE) == list(rq.targets().name)
    status, out, err = cli("targets", digits.int8_path, digits.test_path, "--targets", "litert,tflm,esp-nn")
    assert (status, err) == (0, "")
    assert re.search(rf"^litert .* {top1:.2%}$", out, re.MULTILINE)
    assert re.search(r"^esp-nn +(litert|tflm) ", out, re.MULTILINE)
    assert "random inputs" in cli("targets", digits.int8_path, "--targets", "tflm")[1]


def test_compare_prints_the_layers_that_matter(cli):
    files = [shared(f"exports/{name}") for name in ("bert_f32.tflite", "bert_data.npz")]
    rq.quantize(files[0], activations="dynamic").save("net.tflite")
    command = ["compare", files[0], "net.tflite", files[1]]

    def nodes(*options):
        return [int(node) for node in re.findall(r"^ *(\d+)  [A-Z]", cli(*command, *options).out, re.M)]

    layers, shown = json.loads(cli(*command, "--json").out)["layers"], nodes()
    noisiest = min(layers, key=lambda row: float(row["local_sqnr_db"] or "inf"))
    assert nodes("--all-layers") == [row["node"] for row in layers]
    assert len(shown) == 30 < len(layers) and shown == sorted(shown)
    assert {noisiest["node"], layers[-1]["node"]} <= set(shown)
