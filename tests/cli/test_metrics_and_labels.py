"""Metrics, labels and metadata from the command line."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from sklearn.metrics import roc_auc_score

import requant as rq
from requant._model.tflite_metadata import NO_USAGE, usage_of
from support.graphs import one_op, var
from support.shared import shared

MOBILENET = "corpus/models/mobilenet_v1_025_128_uint8.tflite"


def test_one_sigmoid_is_scored_by_default_and_by_auc(cli):
    files = [
        shared(f"cases/binary-sigmoid-cli/{name}") for name in ("float.tflite", "int8.tflite", "data.npz")
    ]
    data = np.load(files[2])
    outputs = rq.Interpreter(files[1]).predict(data["x"]).ravel()
    accuracy = cli("compare", *files, "--json").json["accuracy"]
    assert accuracy["reference"] == 1
    assert accuracy["candidate"] == accuracy["agreement"] == np.mean((outputs > 0.5) == data["y"].ravel())
    auc = pytest.approx(roc_auc_score(data["y"], outputs))
    assert cli("compare", *files, "--metric", "AUC", "--json").json["accuracy"]["candidate"] == auc
    assert cli("run", *files[1:], "--metric", "auc", "--json").json["score"] == auc


def test_a_label_file_may_cover_more_than_the_folder():
    case = shared("cases/label-file-superset")
    report = rq.compare(case / "float.tflite", case / "images", case / "labels.txt")
    assert report.samples.label.tolist() == [0, 1, 2]


def test_inspect_shows_the_metadata(cli):
    document = cli("inspect", shared(MOBILENET), "--json").json
    assert document["classes"][:2] == ["background", "tench, Tinca tinca"]
    assert document["normalization"] == {"mean": [127.5], "std": [127.5]}
    assert "1,001 in the metadata: background; tench" in cli("inspect", shared(MOBILENET)).out


def test_class_folders_and_pixels_follow_the_metadata(cli, tmp_path):
    names, net = (
        cli("inspect", shared(MOBILENET), "--json").json["classes"],
        rq.Interpreter(shared(MOBILENET)),
    )
    for file in sorted(shared("tasks/coco/images").iterdir())[:5]:
        image = Image.open(file).convert("RGB").resize((128, 128))
        name = names[net.predict(np.float32(image) / 127.5 - 1).argmax()]
        (folder := tmp_path / "val" / name).mkdir(parents=True, exist_ok=True)
        image.save(folder / f"{file.stem}.png")
    ran = cli("run", shared(MOBILENET), "val")
    assert ("100.00%" in ran.out, name[:8] in ran.out, ran.err) == (True, True, "")

    folder.rename(folder.with_name("something else"))
    with pytest.warns(
        UserWarning, match="'something else' is not one class of those in the model's metadata"
    ):
        rq.compare(shared(MOBILENET), "val")


@pytest.mark.filterwarnings("default:the 2 class folders")
def test_class_folders_that_do_not_match_the_outputs(cli, digits, tmp_path):
    for name, digit in (("seven", 7), ("three", 3)):
        (tmp_path / "val" / name).mkdir(parents=True)
        pixels = np.uint8(255 * digits.x[digits.y == digit][0, ..., 0])
        Image.fromarray(np.pad(pixels, ((0, 0), (3, 3)))).save(tmp_path / "val" / name / "a.png")
    arguments = "run", digits.float_path, "val", "--scale", "1/255", "--fit", "crop", "--json"
    assert "the model scores 10 classes" in " ".join(cli(*arguments).err.split())
    (tmp_path / "c.txt").write_text("zero one two three four five six seven eight nine".replace(" ", "\n"))
    assert cli(*arguments, "--classes", "c.txt").json["top1"] == 1


@pytest.mark.parametrize("method", [12, 14], ids=["bzip2", "lzma"])
def test_class_names_whose_compression_is_misstated_get_a_warning(method):
    model = rq.load(shared(MOBILENET))
    trailer = bytearray(model.trailer)
    trailer[trailer.index(b"PK\x01\x02") + 10] = method
    with pytest.warns(UserWarning, match="metadata is not used"):
        assert usage_of(replace(model, trailer=bytes(trailer))) == NO_USAGE


@pytest.fixture
def two_of_four(cli):
    """A model that returns its input, and clips of its classes 1 and 2 in folders."""
    one_op("RELU", [var("float32", (1, 4))], [var("float32", (1, 4))]).save("net.tflite")
    Path("classes.txt").write_text("ant\ncat\ndog\nzebra")
    for number, name in ((1, "cat"), (2, "dog")):
        Path("clips", name).mkdir(parents=True)
        np.save(f"clips/{name}/a.npy", np.eye(4, dtype=np.float32)[[number] * 3])


def test_targets_takes_a_list_of_classes(cli, two_of_four):
    arguments = "net.tflite", "clips", "--sequences", "--classes", "classes.txt", "--targets", "litert"
    assert cli("targets", *arguments, "--json").json["rows"][0]["accuracy"] == 1


def test_too_few_class_folders_of_sequences_are_warned_of(two_of_four):
    with pytest.warns(UserWarning, match="2 class folders are numbered 0 to 1 .* scores 4 classes"):
        rq.compare("net.tflite", "net.tflite", rq.Sequences("clips"))
