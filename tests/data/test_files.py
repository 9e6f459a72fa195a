"""Data in .npy, .npz and HDF5 files."""

import tracemalloc

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from requant._data import open_data
from support.feeding import read, tensor

ROW = tensor((1, 3))
PAIR = tensor((1, 3), name="a"), tensor((1, 3), name="b")
X = np.arange(36, dtype=np.float32).reshape(12, 3)
Y = list(range(12))


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(
    ("save", "name"), [(np.save, "x.npy"), (np.savez, "x.npz"), (np.savez_compressed, "x.npz")]
)
def test_an_array_is_read_in_batches_again_and_again(save, name, order, tmp_path):
    save(tmp_path / name, np.asarray(X, order=order))
    data = open_data(str(tmp_path / name), [ROW])
    assert (data.count, data.repeatable) == (12, True)
    for _ in range(2):
        assert_array_equal(np.concatenate([batch.inputs[0] for batch in data.batches(5)])[:, 0], X)


@pytest.mark.parametrize("keys", [("x", "x1"), ("a", "b")])
def test_npz_keys(keys, tmp_path):
    np.savez(tmp_path / "d.npz", y=Y, **{keys[1]: -X, keys[0]: X})
    a, b, labels = read(tmp_path / "d.npz", *PAIR)
    assert (a[:, 0].tolist(), b[:, 0].tolist(), labels) == (X.tolist(), (-X).tolist(), Y)
    assert read(tmp_path / "d.npz", *PAIR, labels=Y[::-1])[-1] == Y[::-1]


def test_memory_does_not_grow_with_an_npz(tmp_path):
    np.savez_compressed(tmp_path / "d.npz", x=np.zeros((1000, 10_000), np.uint8))
    tracemalloc.start()
    count = sum(map(len, open_data(tmp_path / "d.npz", [tensor((1, 10_000))]).batches(10)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 1000
    assert peak < 3_000_000


def test_bad_files_name_the_cause(tmp_path):
    np.savez(tmp_path / "keys.npz", train=X, test=X)
    np.savez(tmp_path / "count.npz", x=X, y=Y[1:])
    np.savez(tmp_path / "pickle.npz", x=X.astype(object))
    np.save(tmp_path / "pickle.npy", X.astype(object))
    np.save(tmp_path / "cut.npy", X)
    (tmp_path / "cut.npy").write_bytes((tmp_path / "cut.npy").read_bytes()[:-4])
    for name in ("text.npy", "text.npz", "text.h5", "text.csv"):
        (tmp_path / name).write_text("1,2,3")
    messages = {"keys.npz": "'train', 'test'", "count.npz": "11 labels for 12", "text.h5": "not an HDF5"}
    for path in tmp_path.iterdir():
        with pytest.raises(ValueError, match=messages.get(path.name, f"cannot read .*{path.name}")):
            read(path, ROW)
    with pytest.raises(FileNotFoundError):
        read(tmp_path / "missing", ROW)


@pytest.mark.parametrize("raw", [False, True])
def test_ones_hdf5_layout(raw, tmp_path):
    with h5py.File(tmp_path / "d.h5", "w") as file:
        for index, x in enumerate(X):
            for position, value in enumerate((x, -x)):
                file[f"value/{index}/{position}"] = value.view(np.uint8) if raw else value[None]
        if raw:
            file["value"].attrs["rawData"] = "1"
    a, b, _ = read(tmp_path / "d.h5", *PAIR)
    assert (a[:, 0].tolist(), b[:, 0].tolist()) == (X.tolist(), (-X).tolist())
    with pytest.raises(ValueError, match="value/0 must hold"):
        read(tmp_path / "d.h5", ROW)


@pytest.mark.parametrize(("name", "save"), [("d.npy", np.save), ("d.npz", np.savez)])
def test_a_file_that_changes_while_it_is_read(name, save, tmp_path):
    x, wide = np.arange(40_000, dtype=np.float32).reshape(4, -1), tensor((1, 10_000))
    save(path := tmp_path / name, x)
    data = open_data(path, [wide])
    next(batches := data.batches(1))
    save(tmp_path / f"new_{name}", -x)
    (tmp_path / f"new_{name}").replace(path)
    assert [batch.inputs[0][0, 0, 0] for batch in batches] == x[1:, 0].tolist()
    with pytest.raises(ValueError, match=f"{name}: another program changed it"):
        list(data.batches())

    next(batches := open_data(path, [wide]).batches(1))
    save(path, x[:1])
    with pytest.raises(ValueError, match=f"cannot read .*{name}"):
        list(batches)


@pytest.mark.parametrize("name", ["d.npy", "d.npz", "d.h5"])
def test_any_damaged_byte_gives_data_or_a_value_error(name, tmp_path):
    import h5py

    np.save(tmp_path / "d.npy", X)
    np.savez_compressed(tmp_path / "d.npz", x=X, y=Y)
    with h5py.File(tmp_path / "d.h5", "w") as file:
        file["value/0/0"] = X[:1]
    whole, errors = (path := tmp_path / name).read_bytes(), []
    for at in range(0, min(len(whole), 1200), 3 if name == "d.h5" else 1):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :])
        try:
            read(path, ROW)
        except ValueError as error:
            errors.append(str(error))
    assert errors
    assert [text for text in errors if name not in text and "input 'image'" not in text] == []
