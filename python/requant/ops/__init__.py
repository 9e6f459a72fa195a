"""Each operator as a function on arrays, with the arithmetic of a target.

A quantized operand is a `QArray`, and so is its result; float arrays give a float32 array. Images are NHWC and
weights are laid out as in a .tflite file. Every function runs a graph of one node.
"""

from requant.ops._binary import *  # noqa: F403
from requant.ops._image import *  # noqa: F403
from requant.ops._linear import *  # noqa: F403
from requant.ops._movement import *  # noqa: F403
from requant.ops._reduce import *  # noqa: F403
from requant.ops._sequence import *  # noqa: F403
from requant.ops._signal import *  # noqa: F403
from requant.ops._unary import *  # noqa: F403
