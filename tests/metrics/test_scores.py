"""Each metric against scikit-learn or a plain derivation, and its interval and chance level by simulation."""

import numpy as np
import pytest
from sklearn import metrics as sk

from requant._evaluate.metrics import as_metric
from requant.metrics import MeanIoU, PerSample, WholeSet
from requant.metrics._outputs import Head

RNG = np.random.default_rng(0)
Y = RNG.integers(0, 4, 300)
SCORES = np.round(RNG.random((300, 4)) + 0.4 * np.eye(4)[Y], 1) / 1.5  # with many ties
BINARY, MANY = (Y == 1).astype(int), np.eye(4, dtype=int)[Y] | (RNG.random((300, 4)) < 0.2)
MASKS = RNG.integers(0, 3, (40, 6, 8))
PIXELS = RNG.random((40, 6, 8, 5)) * [1, 1, 1, 0.5, 0] + 0.3 * np.eye(5)[MASKS]
TARGETS = SCORES + RNG.normal(0, 0.1, SCORES.shape)
LOGITS, TOKENS = RNG.normal(0, 2, (50, 7, 11)), RNG.integers(-2, 11, (50, 7))


def records_of(metric, outputs, labels):
    """Collect in uneven batches."""
    return np.concatenate([metric.collect([outputs[rows]], labels[rows]) for rows in np.s_[:7, 7:]])


def score(metric, outputs, labels):
    metric = as_metric(metric)
    return metric.score(records_of(metric, outputs, labels))


def jaccard(labels, guesses):
    return sk.jaccard_score(labels.ravel(), guesses.ravel(), average="macro")


def perplexity(tokens, logits):
    odds = np.exp(logits[tokens >= 0])
    return np.exp(sk.log_loss(tokens[tokens >= 0], odds / odds.sum(1, keepdims=True), labels=range(11)))


CASES = [
    ("top1", SCORES, Y, lambda y, x: sk.accuracy_score(y, x.argmax(1))),
    ("top1", SCORES[:, 1:2], BINARY, lambda y, x: sk.accuracy_score(y, x > 0.5)),
    ("top1", PIXELS.argmax(-1), MASKS, lambda y, x: np.mean(y == x)),
    ("f1", SCORES, Y, lambda y, x: sk.f1_score(y, x.argmax(1), average="macro")),
    ("f1", SCORES[:, :2], BINARY, lambda y, x: sk.f1_score(y, x.argmax(1))),
    ("f1", SCORES[:, 1], BINARY, lambda y, x: sk.f1_score(y, x > 0.5)),
    ("f1", SCORES, MANY, lambda y, x: sk.f1_score(y, x > 0.5, average="macro")),
    ("auc", SCORES[:, 1:2], BINARY, sk.roc_auc_score),
    ("auc", SCORES[:, :2], BINARY, lambda y, x: sk.roc_auc_score(y, x[:, 1] - x[:, 0])),
    ("auc", SCORES, Y, lambda y, x: sk.roc_auc_score(np.eye(4)[y], x)),
    ("auc", SCORES, MANY, sk.roc_auc_score),
    ("mse", SCORES, TARGETS, sk.mean_squared_error),
    ("mae", SCORES[:, :1], TARGETS[:, 0], sk.mean_absolute_error),
    ("miou", PIXELS, MASKS, lambda y, x: jaccard(y, x.argmax(-1))),
    ("miou", np.moveaxis(PIXELS, -1, 1), MASKS, lambda y, x: jaccard(y, x.argmax(1))),
    ("miou", PIXELS.argmax(-1), MASKS, jaccard),
    ("miou", PIXELS[..., 1:2], MASKS == 1, lambda y, x: jaccard(y, x > 0.5)),
    ("perplexity", LOGITS, TOKENS, perplexity),
    (WholeSet(sk.r2_score), SCORES, TARGETS, sk.r2_score),
]


@pytest.mark.parametrize(("metric", "outputs", "labels", "oracle"), CASES)
def test_the_score_of_the_set_and_of_a_resample(metric, outputs, labels, oracle):
    metric = as_metric(metric)
    records = records_of(metric, outputs, labels)
    assert metric.score(records) == pytest.approx(oracle(labels, outputs), rel=1e-12)
    drawn = np.random.default_rng(1).integers(len(labels), size=len(labels))
    (resampled,) = metric._resampler(records)(np.bincount(drawn, minlength=len(labels))[None])
    assert resampled == pytest.approx(oracle(labels[drawn], outputs[drawn]), rel=1e-12)


@pytest.mark.parametrize(
    ("metric", "outputs", "labels", "oracle"), [c for c in CASES if c[0] != "perplexity"]
)
def test_shuffled_outputs_score_as_chance_and_are_a_drop(metric, outputs, labels, oracle):
    metric, random = as_metric(metric), np.random.default_rng(2)
    shuffles = [outputs[random.permutation(len(outputs))] for _ in range(15)]
    good, bad = (records_of(metric, x, labels) for x in (outputs, shuffles[0]))
    assert metric.chance(good) == pytest.approx(np.mean([oracle(labels, x) for x in shuffles]), rel=0.15)
    low, high = metric.drop_interval(good, bad)
    assert 0 < low < metric.drop(good, bad) < high
    assert metric.drop(bad, good) == pytest.approx(-metric.drop(good, bad))
    low, high = metric.score_interval(good)
    assert low < metric.score(good) < high


def test_the_bootstrap_is_paired_seeded_and_covers_the_true_drop():
    from statistics import NormalDist

    auc, random, covered = as_metric("auc"), np.random.default_rng(3), 0
    true_drop = NormalDist().cdf(1 / 2**0.5) - NormalDist().cdf(1 / (2 * 1.25) ** 0.5)
    for _ in range(60):
        labels = random.integers(0, 2, 150)
        clean = labels + random.normal(size=150)
        pair = [auc.collect([x], labels) for x in (clean, clean + random.normal(0, 0.5, 150))]
        low, high = auc.drop_interval(*pair)
        covered += low <= true_drop <= high
    assert covered >= 53
    assert auc.drop_interval(*pair) == (low, high)
    assert auc.drop_interval(pair[0], pair[0]) == (0, 0)


def test_void_pixels_do_not_count_and_small_outputs_are_enlarged():
    masks = np.where(RNG.random(MASKS.shape) < 0.2, 255, MASKS)
    kept, guesses = masks != 255, PIXELS.argmax(-1)
    assert score("miou", PIXELS, masks) == pytest.approx(jaccard(masks[kept], guesses[kept]))
    assert score("top1", np.eye(3)[MASKS], masks) == score("top1", MASKS, masks) == 1
    doubled = MASKS.repeat(2, axis=1).repeat(2, axis=2)
    assert score("miou", PIXELS, doubled) == pytest.approx(jaccard(MASKS, guesses))
    with pytest.raises(ValueError, match="label 255"):
        score(MeanIoU(ignore=None), PIXELS, masks)


def test_a_function_of_the_set_warns_if_it_is_averaged_by_sample():
    def rmse(outputs, labels):
        return np.sqrt(np.mean((outputs - labels) ** 2))

    with pytest.warns(UserWarning, match="rmse is averaged over single samples.*WholeSet"):
        score(rmse, SCORES, TARGETS)
    assert score(WholeSet(rmse), SCORES, TARGETS) == pytest.approx(rmse(SCORES, TARGETS))


def test_a_function_has_the_direction_of_its_name_unless_told():
    assert WholeSet(sk.r2_score).higher_is_better
    assert not WholeSet(sk.root_mean_squared_error).higher_is_better
    assert WholeSet(sk.log_loss, higher_is_better=True).higher_is_better
    assert not PerSample(np.subtract, higher_is_better=False).higher_is_better
    assert as_metric(sk.log_loss).higher_is_better  # a bare function is maximized, whatever its name


@pytest.mark.parametrize(
    ("metric", "outputs", "labels", "message"),
    [
        ("auc", SCORES[:, 0], 0 * Y, "two classes or more"),
        ("f1", SCORES[:, :3], Y, "classes run from 0 to 2"),
        ("top1", 9 * SCORES[:, 0], BINARY, "one probability or logit"),
        ("mse", SCORES, Y, "a label for each value"),
        ("miou", PIXELS, MASKS + 0.5, "mask of class numbers"),
        ("perplexity", LOGITS, TOKENS[:, 1:], "a token number for each row"),
        ("map", SCORES, Y, "not boxes"),
        ("top1@1", SCORES, Y, "no output 1"),
    ],
)
def test_refusals(metric, outputs, labels, message):
    with pytest.raises(ValueError, match=message):
        score(metric, outputs, labels)


@pytest.mark.parametrize(
    ("name", "is_gain"),
    [
        ("neg_mean_squared_error", True),
        ("negative_predictive_value", True),
        ("log_likelihood", True),
        ("negative_log_likelihood", False),
        ("cross_entropy", False),
        ("wer", False),
    ],
)
def test_a_name_gives_the_direction(name, is_gain):
    assert WholeSet(np.subtract, name=name).higher_is_better == is_gain


def test_f1_of_class_numbers_that_were_cast_to_float():
    metric, guesses = as_metric("f1"), SCORES.argmax(axis=1)
    metric._head = Head(0, "ARG_MAX")
    assert score(metric, guesses.astype(np.float32), Y) == pytest.approx(
        sk.f1_score(Y, guesses, average="macro")
    )


def test_miou_of_channels_first_that_are_not_square():
    scores, doubled = np.moveaxis(np.eye(3)[MASKS], -1, 1), MASKS.repeat(2, 1).repeat(2, 2)
    assert score(MeanIoU(), scores, doubled) == 1
    np.testing.assert_array_equal(MeanIoU().predicted([scores]), MASKS)
