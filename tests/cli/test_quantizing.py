"""quantize and sweep pass their options on, and keep their files."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import requant as rq


@pytest.fixture
def files(digits):
    return digits.float_path, digits.calibration_path, digits.test_path


def test_quantize_passes_on_every_option(cli, digits):
    options = "--activations int16 --weights per_tensor --weight-bits 4 --ranges percentile:99 --equalize"
    options += " --bias-correction --io float --override SOFTMAX=float --override 12=int8 -o q.tflite"
    assert cli("quantize", digits.float_path, digits.calibration_path, *options.split()).status == 0
    expected = rq.quantize(
        digits.float_model,
        rq.calibrate(digits.float_model, digits.calibration),
        activations="int16",
        weights="per_tensor",
        weight_bits=4,
        ranges="percentile:99",
        equalize=True,
        bias_correction=True,
        io="float",
        overrides={"SOFTMAX": "float", 12: "int8"},
    )
    assert Path("q.tflite").read_bytes() == expected.to_bytes()


@pytest.mark.filterwarnings("default:these operators stay in float")
def test_a_saved_calibration_stands_in_for_samples(cli, digits):
    cli(
        "quantize",
        digits.float_path,
        digits.calibration_path,
        "-o",
        "a.circle",
        "--save-calibration",
        "c.npz",
    )
    ran = cli("quantize", digits.float_path, "--calibration", "c.npz", "-o", "b.circle", "--json")
    assert ran.json["samples"] == len(digits.calibration)
    assert Path("a.circle").read_bytes() == Path("b.circle").read_bytes()
    assert rq.load("b.circle").format == "circle"


@pytest.mark.filterwarnings("default:some calibration samples")
def test_outliers_are_warned_of_or_dropped(cli, digits):
    samples = digits.calibration.copy()
    samples[57] *= 255
    np.save("samples.npy", samples)
    arguments = "quantize", digits.float_path, "samples.npy", "-o", "q.tflite", "--json"
    warned = cli(*arguments)
    assert warned.json["outliers"] == [57] and "(57)" in warned.err
    assert cli(*arguments, "--drop-outliers").err == ""
    assert rq.load("q.tflite").inputs[0].quantization.scale == pytest.approx(1 / 255)


def test_quantize_does_not_overwrite_its_source(cli, digits):
    shutil.copy(digits.float_path, "net.tflite")
    assert cli("quantize", "net.tflite", digits.calibration_path, "-o", "./net.tflite").status == 2
    assert Path("net.tflite").read_bytes() == digits.float_path.read_bytes()


def test_sweep_crosses_repeated_and_listed_values(cli, files):
    options = "--weight-bits 8,4 --ranges minmax --ranges mse --journal j.jsonl -o table.csv --plot plot.png"
    status, out, _ = cli("sweep", *files, *options.split())
    table = pd.read_csv("table.csv")
    assert status == 0 and max(map(len, out.splitlines())) <= 80
    assert [*zip(table.weight_bits, table.ranges, strict=True)] == [
        (bits, ranges) for bits in (8, 4) for ranges in ("minmax", "mse")
    ]
    assert all(f"{accuracy:.2%}" in out for accuracy in table.accuracy)
    with Image.open("plot.png") as plot:
        assert plot.format == "PNG"
    journal = Path("j.jsonl").read_bytes()
    assert cli("sweep", *files, *options.split()).out == out
    assert Path("j.jsonl").read_bytes() == journal


def test_sweep_goes_past_a_failing_setting_but_fails_if_all_do(cli, files):
    status, out, _ = cli("sweep", *files, "--activations=uint8,int8", "--weight-bits=4", "--equalize")
    assert status == 0 and "row 0  " in out.partition("Errors")[2]
    ran = cli("sweep", *files, "--activations=uint8", "--weight-bits=4", "--json")
    assert ran.status == 1 and "4-bit" in ran.json["rows"][0]["error"]


def test_sweep_takes_several_models_and_has_a_grid_of_its_own(cli, files):
    shutil.copy(files[0], "other.tflite")
    rows = cli(
        "sweep", files[0], "other.tflite", "--data", files[2], "--calibration", files[1], "--json"
    ).json
    assert [row["model"] for row in rows["rows"]] == [str(files[0])] * 6 + ["other.tflite"] * 6


def test_sweep_on_a_cluster_gives_the_local_table(cli, files):
    from distributed import LocalCluster

    arguments = "sweep", *files, "--activations", "int8,int16", "--json"
    settings = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **settings) as cluster:
        remote = cli(*arguments, "--scheduler", cluster.scheduler_address)
        assert cluster.scheduler.n_tasks >= 2
    assert remote.json == cli(*arguments).json


@pytest.mark.filterwarnings("ignore:these layers get the nearest weights")
def test_weights_are_quantized_without_data_and_by_layer(cli, digits):
    options = "--activations", "dynamic", "--weight-bits", "4", "--override", "CONV_2D=8bit,per_tensor"
    assert cli("quantize", digits.float_path, "-o", "q.tflite", *options, "--json").json["samples"] == 0
    overrides = {"CONV_2D": {"weight_bits": 8, "weights": "per_tensor"}}
    expected = rq.quantize(digits.float_path, activations="dynamic", weight_bits=4, overrides=overrides)
    assert Path("q.tflite").read_bytes() == expected.to_bytes()
