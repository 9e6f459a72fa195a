"""Short ways to describe model inputs and to read a whole data set for them."""

import numpy as np

from requant._data import open_data
from requant._model import Tensor


def tensor(shape, type="float32", quantization=None, name="image", signature=None):
    return Tensor(0, name, type, shape, quantization, shape_signature=signature)


def read(data, *inputs, real=False, **options):
    """Return each input's samples and then the labels, joined over all batches."""
    batches = list(open_data(data, inputs, **options).batches(real=real))
    columns = [np.concatenate(column) for column in zip(*(batch.inputs for batch in batches), strict=True)]
    labels = None if batches[0].labels is None else np.concatenate([b.labels for b in batches]).tolist()
    return *columns, labels
