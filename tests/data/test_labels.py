"""Labels as arrays, and in files as people save them."""

import numpy as np
import pytest

from support.feeding import read, tensor

ROW = tensor((1, 2))
X = np.zeros((4, 2))
Y = [3, 0, 2, 1]


@pytest.mark.parametrize(
    "labels", [Y, np.float32(Y), np.uint8(Y)[:, None], np.eye(4)[Y], np.eye(4, dtype=bool)[Y]]
)
def test_arrays(labels, tmp_path):
    np.save(tmp_path / "y.npy", labels)
    np.savez(tmp_path / "y.npz", x=X, y=labels)
    for given in (labels, tmp_path / "y.npy", tmp_path / "y.npz"):
        assert read(X, ROW, labels=given)[-1] == Y


def test_other_targets_pass_unchanged():
    for targets in ([0.5, 1.0, 2.0, 3.0], [[1, 1], [0, 1], [0, 0], [1, 0]]):
        assert read(X, ROW, labels=targets)[-1] == targets


@pytest.mark.parametrize("data", [lambda: X, lambda: iter(X)])
@pytest.mark.parametrize("count", [3, 5])
def test_counts_must_agree(data, count):
    with pytest.raises(ValueError, match=f"{count} labels for (at least )?4 samples"):
        read(data(), ROW, labels=[0] * count)


@pytest.mark.parametrize(
    "text",
    [
        "3\n0\n2\n1",
        "\ufeff3\r\n0\r\n\r\n2\r\n1\r\n\r\n",
        "3\r0\r2\r1\r",
        "3,0,2,1\n",
        "3 0  2 1",
        "Test labels\n3\n0\n2\n1",
        "labels\n3, 0, 2, 1",
        "# made by savetxt\n3.000e+00\n0.000e+00\n2.0\n1.\n",
        'label\n"3"\n"0"\n 2 \n1\t\n',
        "3,\n0,\n2,\n1\n",
        "3\t\n0\t\n2\t\n1\t\n",
        "Test set 2024\n\nid;Label;weight\n7;3;0,5\n8;0;1\n;;\n9;2;\n5;1;2\n",
        "sep=,\nfile,class_id\na b.png,3\nb.png,0\nc.png,2\nd.png,1\n",
        "id,label,note\n1,3,odd\n2,0,\n3,2,\n4,1,\n",
        ",0\n0,3\n1,0\n2,2\n3,1\n",
        "1\t3\n2\t0\n3\t2\n4\t1\n",
        "a.png 3\nb.png 0\nc.png 2\nd.png 1\n",
        "0,0,0,1\n1,0,0,0\n0,0,1,0\n0,1,0,0\n",
    ],
)
def test_text(text, tmp_path):
    (tmp_path / "y.csv").write_bytes(text.encode())
    assert read(X, ROW, labels=tmp_path / "y.csv")[-1] == Y


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\n\n", "no labels"),
        (b"3\n\n0\ntwo\n1", "line 4: 'two' is not a class number"),
        (b"3\n0\n2.5\n1", "line 3: '2.5' is not"),
        (b"3\n0\n1e999\n1", "line 3: '1e999' is not"),
        (b"cat\ndog\ncat\ncat", "'cat' is not a class number"),
        (b"id,label\n1,cat\n2,dog\n3,cat\n4,cat", "line 2: 'cat' is not"),
        (b"a,3\nb,\nc,2\nd,1", "line 2 has no label"),
        (b"3\n0 5\n2\n1", "line 2 has 2 cells"),
        (b"7,3\n5,0\n9,2\n4,1", "2 columns that could be the label"),
        (b"id,label\n1,\n2,\n3,\n4,", "line 2 has no label"),
        (b"id\n1\n2\n3\n4", "line 2 has an id but no label"),
        (b"label\nNaN\n0\n2\n1", "line 2: 'NaN' is not"),
        (b"3x\n0\n2\n1", "3 labels for 4 samples"),
        ("3\n0\n2\n1".encode("utf-16"), "not UTF-8"),
    ],
)
def test_bad_text(content, message, tmp_path):
    (tmp_path / "y.txt").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        read(X, ROW, labels=tmp_path / "y.txt")
