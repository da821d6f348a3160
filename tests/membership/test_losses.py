import numpy as np
import pytest
from scipy.special import log_softmax

from tailgate import InputError, losses_from_logits, losses_from_probabilities, signals_from_logits
from tailgate.membership.losses import losses_from_signals, signals_from_losses, stack_signals


@pytest.mark.parametrize("logits", [[[2.0], [-1.0]], [2.0, -1.0], [[0, 2.0], [0, -1.0]]])
def test_binary_logits_in_any_shape(logits):
    assert losses_from_logits(logits, [1.0, 0.0]) == pytest.approx([0.1269, 0.3133], abs=1e-4)


@pytest.mark.parametrize("labels", [[0, 1], [[1, 0], [0, 1]], [[0], [1]], [False, True]])
def test_labels_as_integers_or_one_hot(labels):
    assert losses_from_probabilities([[0.7, 0.3], [0.2, 0.8]], labels) == pytest.approx(
        [0.3567, 0.2231], abs=1e-4
    )


def test_labels_follow_the_classes_and_an_unseen_one_is_infinite():
    losses = losses_from_probabilities([[0.9, 0.1], [0.9, 0.1]], [2, 1], classes=[0, 2])
    assert losses == pytest.approx([2.3026, np.inf], abs=1e-4)


def test_neither_tail_of_float32_margins_is_clipped():
    losses = losses_from_logits(np.float32([20, 30, -25, -40]), [1, 1, 1, 1])
    assert losses == pytest.approx([2.06e-9, 9.36e-14, 25, 40], rel=1e-3, abs=0)


def test_certainty_gives_finite_signals_in_the_right_order():
    signals = signals_from_losses(losses_from_probabilities([1.0, 0.999, 1e-9, 0.0], [1, 1, 1, 1]))
    assert np.isfinite(signals).all()
    assert (np.diff(signals) < 0).all()


def test_losses_and_signals_agree_with_log_softmax():
    random = np.random.default_rng(0)
    logits, labels = random.normal(0, 4, (200, 7)), random.integers(0, 7, 200)
    losses = -log_softmax(logits, axis=1)[np.arange(200), labels]
    assert losses_from_logits(logits, labels) == pytest.approx(losses)
    assert signals_from_losses(losses) == pytest.approx(signals_from_logits(logits, labels))
    for kind in ("cross_entropy", "squared", "other"):
        assert losses_from_signals(signals_from_losses(losses, kind), kind) == pytest.approx(losses)


@pytest.mark.parametrize(
    ("probabilities", "labels", "message"),
    [
        ([[2.0, -1.0]], [0], "Are they logits"),
        ([[0.5, 0.5]], [2], "from 0 to 1"),
        ([[0.5, 0.5]], [-1], "from 0 to 1"),
        ([[0.5, 0.5]], [0, 1, 1], "does not fit"),
        ([[0.5, 0.5]], [[0.3, 0.7]], "one-hot"),
    ],
)
def test_mistakes_are_refused(probabilities, labels, message):
    with pytest.raises(InputError, match=message):
        losses_from_probabilities(probabilities, labels)


@pytest.mark.parametrize("epsilon", [0, 1e-7, 1e-12, 1e-45])
def test_a_sure_prediction_has_one_signal_however_it_was_clipped(epsilon):
    votes = np.repeat([0, 0.25, 0.5, 0.75, 1], 10)
    with np.errstate(divide="ignore"):
        losses, reference = -np.log(votes), np.log(votes + epsilon) - np.log(1 - votes + epsilon)
    target, other = stack_signals(losses, reference[None], "cross_entropy")
    assert target == pytest.approx(other, abs=1e-5)
    assert (np.diff(target[::10]) > 0).all()


def test_signals_that_nothing_clipped_are_kept_whole():
    signals = np.random.default_rng(0).normal(0, 8, (3, 500))
    assert stack_signals(losses_from_signals(signals[0]), signals[1:], "cross_entropy") == pytest.approx(
        signals
    )
