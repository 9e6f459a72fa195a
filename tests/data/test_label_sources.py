"""Labels as people keep them: by file name, by class name, and as boxes and masks that follow the image."""

import json
import wave

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from requant import Labels, Preprocess
from requant._model.tflite_metadata import Usage
from support.feeding import read, tensor

RGB = tensor((1, 8, 8, 3))


def fill(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (4, 4)).save(folder / name)
    return folder


def written(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text if isinstance(text, str) else json.dumps(text))
    return path


@pytest.mark.parametrize(
    ("files", "text"),
    [
        ("1.png 2.png 10.png", "id,label\n1,5\n10,7\n2,6"),
        ("1.png 2.png 10.png", "10 7\n1 5\n2 6"),
        ("001.png 002.png 003.png", "label,image_id\n7,3\n5,1\n6,2\n0,4"),
        ("a.png b.png c.png", "val/c,7\nval/a,5\nval/b,6\ntrain/a,0"),
        ("a.png b.png c.png", "C;7\nB.PNG;6\nA.jpg;5"),
        ("a.png b.png c.png", "z.png 0\nc.png 7\nb.png 6\ny.png 1\na.png 5"),
        ("a.png b.png c.png", ",file,label\n0,c.png,7\n1,a.png,5\n2,b.png,6"),
        ("1.png 2.png 3.png", ",label\n0,5\n1,6\n2,7"),
        ("a.png b.png c.png", 'id,label,note\n1,5,"two\nlines"\n2,6,\n3,7,'),
        ("1.png 2.png 10.png", ",label\n1,5\n10,7\n2,6"),
        ("1.png 2.png 10.png", "label,frame\n5,1\n7,10\n6,2"),
        ("1.png 2.png 10.png", ",photo,label\n0,1,5\n1,10,7\n2,2,6"),
        ("a.png b.png c.png", "label,confidence\n5,0.5\n6,0.7\n7,0.9"),
        ("a.png b.png c.png", "old/images/c,7\nold/images/a,5\nold/images/b,6"),
        ("a.png b.png c.png", "validation/c,7\n./a,5\nvalidation/b,6"),
        ("x/1.png y/1.png z/1.png", "z/1.png,7\nx/1.png,5\nw/1.png,0\ny/1.png,6"),
    ],
)
def test_rows_are_matched_to_files_by_name(files, text, tmp_path):
    folder = fill(tmp_path / "val", *files.split())
    assert read(folder, RGB, labels=written(tmp_path / "y.csv", text))[-1] == [5, 6, 7]


@pytest.mark.parametrize(
    ("files", "text", "message"),
    [
        ("img_1.png img_2.png img_10.png", "id,label\n1,5\n10,7\n2,6", "no sample is named '1'"),
        ("a.png b.png c.png", "photo_c,7\nphoto_a,5\nphoto_b,6", "3 sample.s. have no label"),
        ("1.png 2.png 3.png", "id,label\n0,5\n1,6\n2,7", "such as '3.png'"),
        ("a.png b.png", "x/a,1\ny/a,2\nb,0", "listed twice"),
        ("a.png b.png", "train/a,1\ntest/a,2\nb,0", "such as 'a.png'; no sample is named 'train/a'"),
        ("a.png b.png", "train/a,1\ntrain/b,0", "no sample is named 'train/a'"),
        ("a.png b.png", "val/a,1\nextra/b,0", "such as 'b.png'"),
        ("x/a.png x/b.png", "val/x/a,1\nextra/x/b,0", "such as 'x/b.png'"),
        ("1.png 2.png 10.png", "label,key\n5,k1\n7,k10\n6,k2", "no sample is named 'k1'"),
        ("x/1.png y/1.png", "1.png,1\n2.png,0", "could be 'x/1.png' or 'y/1.png'"),
    ],
)
def test_rows_that_name_other_files_are_never_taken_in_order(files, text, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        read(fill(tmp_path / "val", *files.split()), RGB, labels=written(tmp_path / "y.csv", text))


@pytest.mark.parametrize(
    ("name", "classes"),
    [
        ("c.txt", "n00000009 sea lion\nn00000002 Great Dane, mastiff\n\nn00000001 cat\n"),
        ("c.txt", "2 n00000001 cat\n1: n00000002 great_dane"),
        ("c.json", {"0": ["n00000009", "x"], "1": ["n00000002", "Great_Dane"], "2": ["n00000001", "cat"]}),
    ],
)
@pytest.mark.parametrize(
    "files",
    [
        "cat/a.png great_dane/a.png",
        "n00000001/a.png n00000002/a.png",
        "n00000001_7.png n00000002_x.png",
        "cat.1.png great-dane_2.png",
    ],
)
def test_a_list_of_classes_numbers_folders_and_file_names(files, name, classes, tmp_path):
    folder, classes = fill(tmp_path / "val", *files.split()), written(tmp_path / name, classes)
    assert read(folder, RGB, labels=Labels(classes=classes))[-1] == [2, 1]


def test_a_list_of_classes_numbers_names_anywhere(tmp_path):
    folder, classes = fill(tmp_path / "val", "cat/a.png", "sea lion/b.png"), ["dog", "sea lion", "cat"]
    assert read(folder, RGB, labels=written(tmp_path / "c.txt", "\n".join(classes)))[-1] == [2, 1]
    for source in (["sea lion", "dog"], written(tmp_path / "y.txt", "sea lion\ndog")):
        assert read(folder, RGB, labels=Labels(source, classes=classes))[-1] == [1, 0]
    with pytest.raises(ValueError, match="no class is named 'sea lion'"):
        read(folder, RGB, labels=Labels(classes=["cat"]))
    with pytest.raises(ValueError, match=r"classes \[0, 1\] are all named 'cat'"):
        read(folder, RGB, labels=Labels(classes=["cat", "cat", "sea lion"]))
    with pytest.warns(UserWarning, match="3 classes, but the model scores 4"):
        read(folder, RGB, labels=Labels(classes=classes), class_count=4)


def test_classes_that_are_named_by_numbers(tmp_path):
    folder, classes = fill(tmp_path / "val", "a.png", "b.png"), ["1", "10", "2"]
    for text, expected in (("2\n10", [2, 1]), ("1\n2", [0, 2]), ("0\n2", [0, 2])):
        labels = Labels(written(tmp_path / "y.txt", text), classes=classes)
        assert read(folder, RGB, labels=labels)[-1] == expected


@pytest.mark.parametrize("classes", [{"cat": 0}, [1, 2]])
def test_classes_of_another_form_are_refused(classes, tmp_path):
    with pytest.raises(TypeError, match="a list of names, or a dict from numbers to names"):
        read(fill(tmp_path, "cat/a.png"), RGB, labels=Labels(classes=classes))


@pytest.fixture
def scene(tmp_path):
    """An image of 80 by 40 with one white box, labelled in each format."""
    mask = np.zeros((40, 80), np.uint8)
    mask[10:30, 30:70] = 1
    for folder, pixels in (("images", 255 * mask), ("masks", mask), ("black_and_white", 255 * mask)):
        (tmp_path / folder).mkdir()
        Image.fromarray(pixels).save(tmp_path / folder / "a.png")
    written(tmp_path / "yolo/a.txt", "1 0.625 0.5 0.5 0.5\n")
    written(tmp_path / "yolo/classes.txt", "dog\ncat\n")
    written(tmp_path / "outlines/a.txt", "1 0.375 0.25 0.875 0.5 0.5 0.75")
    document = {
        "images": [{"id": 9, "file_name": "other.png"}, {"id": 4, "file_name": "val/a.png"}],
        "annotations": [{"image_id": image, "category_id": 17, "bbox": [30, 10, 40, 20]} for image in (4, 9)],
        "categories": [{"id": 17, "name": "cat"}, {"id": 3, "name": "dog"}],
    }
    written(tmp_path / "coco.json", document)
    return tmp_path


@pytest.mark.parametrize(
    "options", [{}, {"fit": "letterbox"}, {"fit": "crop"}, {"fit": "crop", "crop_fraction": 0.8}]
)
def test_boxes_and_masks_follow_the_image(options, scene):
    def labelled(labels):
        preprocess = Preprocess(antialias=False, **options)
        return read(scene / "images", tensor((1, 16, 16, 1)), labels=scene / labels, preprocess=preprocess)

    for labels in ("masks", "black_and_white"):
        x, (mask,) = labelled(labels)
        assert_array_equal(np.equal(mask, 1), white := x[0, 0, ..., 0] > 127)
        assert_array_equal(np.equal(mask, 255), x[0, 0, ..., 0] == 114)
    rows, columns = np.nonzero(white)
    for labels in ("yolo", "outlines", "coco.json"):
        _, (boxes,) = labelled(labels)
        assert_allclose(16 * boxes.corners, [[columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]])
        assert boxes.classes.tolist() == [1]


def test_coco_categories_take_the_numbers_of_their_names(scene):
    _, (boxes,) = read(scene / "images", RGB, labels=Labels(scene / "coco.json", classes=["a", "b", "Cat"]))
    assert boxes.classes.tolist() == [2]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("yolo/a.txt", "\n1 50 20 40 20", r"a\.txt: line 2: a box must be in fractions"),
        ("yolo/a.txt", "1 0.5 0.5 0.1 0.1 0.9", "line 1: expected a class number"),
        ("yolo/a.txt", "cat 0.5 0.5 0.1 0.1", "line 1: .*'cat'"),
        ("others/b.txt", "1 0.5 0.5 0.1 0.1", "such as 'a.png'"),
        ("coco.json", "{", "not valid JSON"),
        ("coco.json", "[]", "not a COCO file"),
        ("coco.json", '{"images": [{"id": 1, "file_name": "a.png"}]}', "'annotations' is missing"),
        ("masks/a.png", "text", r"cannot read the image .*masks.a\.png"),
    ],
)
def test_bad_boxes_and_masks(name, text, message, scene):
    written(scene / name, text)
    with pytest.raises(ValueError, match=message):
        read(scene / "images", RGB, labels=scene / name.partition("/")[0])


def test_coco_categories_that_the_metadata_names_in_part_are_warned_of(scene):
    document = json.loads((scene / "coco.json").read_text())
    document["annotations"].append({"image_id": 4, "category_id": 3, "bbox": [0, 0, 9, 9]})
    with pytest.warns(UserWarning, match="order of their ids, since 'dog' is not one class"):
        read(scene / "images", RGB, labels=written(scene / "c.json", document), usage=Usage(("cat", "hound")))


def test_an_image_without_objects_takes_none_from_another_split(tmp_path):
    for name in ("val/a.txt", "train/b.txt"):
        (tmp_path / "labels").mkdir(exist_ok=True)
        written(tmp_path / "labels" / name, "1 0.5 0.5 0.2 0.2")
    _, boxes = read(fill(tmp_path / "val", "a.png", "b.png"), RGB, labels=tmp_path / "labels")
    assert list(map(len, boxes)) == [1, 0]


def test_a_mask_in_colours_is_refused(scene):
    Image.new("RGB", (80, 40), (128, 0, 0)).save(scene / "masks/a.png")
    with pytest.raises(ValueError, match="in colours"):
        read(scene / "images", RGB, labels=scene / "masks")


def record(path, frames, width=2, rate=16000):
    path.parent.mkdir(exist_ok=True)
    with wave.open(str(path), "wb") as file:
        file.setparams((1, width, rate, 0, "NONE", ""))
        codes = [int(x * 2 ** (8 * width - 1)) + (128 if width == 1 else 0) for x in frames]
        file.writeframes(b"".join(code.to_bytes(width, "little", signed=width > 1) for code in codes))


@pytest.mark.parametrize("width", [1, 2, 3, 4])
def test_a_folder_of_recordings(width, tmp_path):
    record(tmp_path / "no/a.wav", [-1, 0.5, 0, 0], width)
    record(tmp_path / "yes/b.WAV", [0.25, -0.5], width)
    x, labels = read(tmp_path, tensor((1, 2)), preprocess=lambda clip: clip[:2])
    assert (x[:, 0].tolist(), labels) == ([[-1, 0.5], [0.25, -0.5]], [0, 1])


def test_a_recording_that_is_cut_short_is_refused_unless_its_length_was_unknown(tmp_path):
    record(path := tmp_path / "a.wav", [0.5] * 4)
    content = path.read_bytes()[:-4]
    path.write_bytes(content)
    with pytest.raises(ValueError, match=r"a\.wav: it is cut short, at 4 of its 8 bytes"):
        read(tmp_path, tensor((1, 2)))
    path.write_bytes(content[:40] + b"\xff" * 4 + content[44:])
    assert read(tmp_path, tensor((1, 2)))[0].tolist() == [[[0.5, 0.5]]]


def test_bad_recordings(tmp_path):
    record(tmp_path / "a.wav", [0, 0])
    record(tmp_path / "b.wav", [0, 0], rate=8000)
    with pytest.raises(ValueError, match=r"b\.wav is at 8000 Hz"):
        read(tmp_path, tensor((1, 2)))
    (tmp_path / "b.wav").write_bytes(b"RIFF")
    with pytest.raises(ValueError, match=r"cannot read the recording .*b\.wav"):
        read(tmp_path, tensor((1, 2)))


@pytest.mark.parametrize("row", ["{}.JPEG,{}", "{} {}"])
def test_a_file_that_is_named_after_a_synset_is_no_label(row, tmp_path):
    stems = ["n01440764_1", "n01440764_2", "n01443537_1"]
    folder = fill(tmp_path / "val", *(f"{stem}.JPEG" for stem in stems))
    table = written(tmp_path / "y.csv", "\n".join(row.format(stem, stem[:9]) for stem in reversed(stems)))
    assert read(folder, RGB, labels=Labels(table, classes=["n01440764", "n01443537"]))[-1] == [0, 0, 1]


@pytest.mark.parametrize("row", ["{1}", "val/{0}.png\t{1}", "{0};{1}", '{0},"{1}"'])
def test_names_of_classes_may_hold_commas(row, tmp_path):
    classes = ["tench, Tinca tinca", "white shark, man-eater, Carcharodon", "hen"]
    folder = fill(tmp_path / "val", "a.png", "b.png", "c.png")
    table = written(tmp_path / "y.csv", "\n".join(map(row.format, "abc", reversed(classes))))
    assert read(folder, RGB, labels=Labels(table, classes=classes))[-1] == [2, 1, 0]
