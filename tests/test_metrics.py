import math

import numpy as np
import pytest

from tonelid.backend.metrics import bayes_decisions, calibration_error, cavg, cllr, det_points, eer, rate, reliability

approx = pytest.approx


def pooled(targets, nontargets):
    scores = np.array([*targets, *nontargets], dtype=float)
    return scores, np.arange(len(scores)) < len(targets)


def test_rate_has_wilsons_interval():
    result = rate(np.arange(10) < 8)
    assert (result.value, result.low, result.high, result.trials) == approx((0.8, 0.4902, 0.9433, 10), abs=1e-4)
    assert rate(np.ones(10, bool)).high == 1
    assert rate(np.zeros(10, bool)).low == 0


def test_det_points_keep_ties_together():
    false_alarm, miss = det_points(np.array([2.0, 3.0]), np.array([1.0, 1.0, 2.0, 4.0]))
    assert false_alarm.tolist() == [1, 0.5, 0.25, 0.25, 0]
    assert miss.tolist() == [0, 0, 0.5, 1, 1]


@pytest.mark.parametrize(
    ("targets", "nontargets", "expected"),
    [
        ([2, 5, 6, 7], [0, 1, 3, 4], 0.25),
        ([3, 4], [1, 2], 0),
        ([1, 2], [3, 4], 1),
        ([1, 1], [1, 1, 1], 0.5),
        ([2, 3], [1, 1, 2, 4], 1 / 3),  # on the line from (0.5, 0) to (0.25, 0.5)
        ([-np.inf, 1], [-np.inf, -np.inf], 1 / 3),
        ([1], [0], 0),
    ],
)
def test_eer_by_worked_values(targets, nontargets, expected):
    result = eer(*pooled(targets, nontargets))
    assert result.value == approx(expected)
    assert 0 <= result.low <= result.value <= result.high <= 1


def test_an_eer_of_zero_is_bounded_by_its_scarcer_class():
    result = eer(*pooled(np.ones(10), np.zeros(1000)))
    assert (result.value, result.low, result.high) == approx((0, 0, 0.2775), abs=1e-4)


@pytest.mark.parametrize("separation", [0.5, 2, 4])
def test_eer_interval_matches_a_plain_bootstrap(separation):
    generator = np.random.default_rng(0)
    is_target = generator.integers(-1, 4, size=600)[:, None] == np.arange(4)
    scores = generator.normal(size=is_target.shape) + separation * is_target
    resampled = []
    for rows in generator.integers(600, size=(400, 600)):
        false_alarm, miss = det_points(scores[rows][is_target[rows]], scores[rows][~is_target[rows]])
        resampled.append(np.maximum(false_alarm, miss).min())
    low, high = np.quantile(resampled, [0.025, 0.975])
    result = eer(scores, is_target)
    assert (result.low, result.high) == approx((low, high), abs=0.15 * (high - low))
    assert result.trials == 600


def test_eer_resamples_trials_and_not_pairs():
    scores, is_target = pooled(*np.random.default_rng(0).normal([[1], [0]], size=(2, 200)))
    once, copied = eer(scores, is_target), eer(np.tile(scores[:, None], 9), np.tile(is_target[:, None], 9))
    assert (copied.value, copied.low, copied.high) == approx((once.value, once.low, once.high))


def test_eer_refuses_nan():
    with pytest.raises(ValueError, match="NaN"):
        eer(*pooled([np.nan], [0]))


ACCEPTED = np.array([[1, 0, 0], [0, 1, 0], [0, 1, 0], [1, 0, 1], [1, 1, 0], [0, 0, 0]], dtype=bool)
TRUTH = np.array([0, 0, 1, 2, -1, -1])


def test_cavg_by_worked_values():
    # Target 0 is missed half the time. Pfa(1, 0) = 0.5, Pfa(0, 2) = 1, and Pfa(0, oos) = Pfa(1, oos) = 0.5.
    closed, opened = cavg(ACCEPTED, TRUTH, 0), cavg(ACCEPTED, TRUTH, 0.2)
    assert (closed.value, closed.trials) == approx(((0.5 * 0.5 + 0.25 * 1.5) / 3, 4))
    assert (opened.value, opened.trials) == approx(((0.5 * 0.5 + 0.15 * 1.5 + 0.2 * 1) / 3, 6))
    assert cavg(ACCEPTED[:4], TRUTH[:4], 0.2) == closed


def test_cavg_leaves_out_targets_without_trials():
    assert cavg(np.insert(ACCEPTED, 1, True, axis=1), TRUTH + (TRUTH > 0), 0.2) == cavg(ACCEPTED, TRUTH, 0.2)


@pytest.mark.parametrize("targets", [1, 3])
@pytest.mark.parametrize("decision", [False, True])
def test_a_constant_decision_costs_a_half(targets, decision):
    assert cavg(np.full((targets + 1, targets), decision), np.arange(-1, targets), 0.2).value == approx(0.5)


def test_a_cavg_of_zero_has_an_upper_bound():
    result = cavg(np.eye(10, dtype=bool), np.arange(10), 0)
    assert (result.value, result.high) == approx((0, 0.2775 / 2), abs=1e-4)


def test_bayes_decisions_by_worked_values():
    scores = np.log([[4, 3, 1], [2.1, 3, 1], [1.9, 3, 1]]) - 5000
    assert bayes_decisions(scores, None, 0.2).tolist() == [[1, 1, 0], [1, 1, 0], [0, 1, 0]]
    # Target 0 needs 0.5 * 4 > 0.15 * (3 + 1) + 0.2 * x, that is x < 7.
    assert bayes_decisions(scores[[0, 0]], np.log([6.9, 7.1]) - 5000, 0.2).tolist() == [[1, 0, 0], [0, 0, 0]]
    assert bayes_decisions(np.array([[-np.inf, 0]]), None, 0).tolist() == [[0, 1]]


def test_cllr_by_worked_values():
    assert cllr(np.full((4, 4), -5000.0), np.arange(4)).value == approx(2)
    result = cllr(np.log([[1, 1], [1, 3], [7, 1], [1, 9]]), np.array([0, 0, 1, -1]))
    assert (result.value, result.trials) == approx((((1 + 2) / 2 + 3) / 2, 3))
    assert cllr(np.array([[-np.inf, 0]]), np.array([0])).value == math.inf


def test_cllr_interval_is_about_two_standard_errors():
    scores = np.random.default_rng(0).normal(size=(2000, 2))
    bits = np.log2(1 + np.exp(scores[:, 1] - scores[:, 0]))
    result = cllr(scores, np.zeros(2000, int))
    assert result.high - result.low == approx(2 * 1.96 * bits.std() / math.sqrt(2000), rel=0.15)


def test_calibration_by_worked_values():
    confidence, correct = np.array([0.52, 0.58, 0.9, 1.0, 0.95]), np.array([1, 1, 1, 0, 1], dtype=bool)
    bins = reliability(confidence, correct)
    assert bins.confidence == approx([0.55, 0.95])
    assert bins.accuracy == approx([1, 2 / 3])
    assert bins.trials.tolist() == [2, 3]
    assert calibration_error(confidence, correct).value == approx((0.9 + 0.85) / 5)


@pytest.mark.parametrize("error", [0, 0.2])
def test_calibration_interval_holds_the_true_error(error):
    draws = np.random.default_rng(0).uniform([[0.2], [0]], 1, size=(100, 2, 1000))
    results = [calibration_error(confidence, luck < confidence - error) for confidence, luck in draws]
    assert sum(result.low <= error <= result.high for result in results) >= 90
    assert max(result.high - result.low for result in results) < 0.15


def test_metrics_without_trials_are_nan():
    truth = np.array([-1])
    for result in (
        rate(np.empty(0, bool)),
        eer(*pooled([], [])),
        eer(*pooled([1], [])),
        cavg(np.ones((1, 2), bool), truth, 0.2),
        cllr(np.ones((1, 2)), truth),
        calibration_error(np.empty(0), np.empty(0, bool)),
    ):
        assert math.isnan(result.value)
        assert result.trials == 0
