"""Train the network behind `requant.samples.digits()` and convert it to float32 and int8.

    python examples/train_digits.py python/requant/samples

Needs TensorFlow (the packaged files come from 2.19.1) and scikit-learn, which ships the data: "Optical
Recognition of Handwritten Digits" by E. Alpaydin and C. Kaynak, UCI Machine Learning Repository, CC BY 4.0.
"""

import argparse
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from keras import layers
from sklearn.datasets import load_digits

SEED = 0
TEST_SAMPLES = 500
CALIBRATION_SAMPLES = 200


def build_network():
    image = keras.Input((8, 8, 1), name="image")
    stem = layers.Conv2D(16, 3, padding="same", activation="relu", name="stem")(image)
    x = layers.DepthwiseConv2D(3, padding="same", activation="relu", name="depthwise")(stem)
    x = layers.Conv2D(16, 1, name="pointwise")(x)
    x = layers.ReLU(name="residual")(stem + x)
    x = layers.MaxPooling2D(name="pool")(x)
    x = layers.Conv2D(32, 3, padding="same", activation="relu", name="head")(x)
    x = layers.GlobalAveragePooling2D(name="mean")(x)
    return keras.Model(image, layers.Dense(10, activation="softmax", name="scores")(x), name="digits")


def convert(network, calibration=None):
    """Return a .tflite file's bytes: float32, or int8 throughout if there is calibration data."""
    converter = tf.lite.TFLiteConverter.from_keras_model(network)
    if calibration is not None:
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter.representative_dataset = lambda: ([sample[None]] for sample in calibration)
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
        converter.inference_input_type = converter.inference_output_type = tf.int8
    return converter.convert()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="where to write the models and data")
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    keras.utils.set_random_seed(SEED)
    tf.config.experimental.enable_op_determinism()

    digits = load_digits()
    order = np.random.default_rng(SEED).permutation(len(digits.target))
    x = (digits.images[order, :, :, None] / 16).astype(np.float32)
    y = digits.target[order].astype(np.uint8)
    (test_x, train_x), (test_y, train_y) = np.split(x, [TEST_SAMPLES]), np.split(y, [TEST_SAMPLES])
    calibration = train_x[:CALIBRATION_SAMPLES]

    network = build_network()
    epochs, batch_size = 40, 32
    rate = keras.optimizers.schedules.CosineDecay(0.01, epochs * len(train_x) // batch_size)
    network.compile(keras.optimizers.Adam(rate), "sparse_categorical_crossentropy", metrics=["accuracy"])
    network.fit(train_x, train_y, batch_size, epochs, verbose=0)

    (folder / "digits_f32.tflite").write_bytes(convert(network))
    (folder / "digits_int8.tflite").write_bytes(convert(network, calibration))
    np.savez_compressed(folder / "digits_test.npz", x=test_x, y=test_y)
    np.savez_compressed(folder / "digits_calibration.npz", x=calibration)
    print(f"top-1 on the held-out samples: {network.evaluate(test_x, test_y, verbose=0)[1]:.1%}")


if __name__ == "__main__":
    main()
