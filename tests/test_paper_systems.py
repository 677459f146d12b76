import numpy as np

from tonelid.backend.paper import PRUNED, best_threshold, confidence, possible_systems
from tonelid.backend.task import Task

TASK = Task(("cmn", "eng", "xxx"), ("rus", "swe"), {"cmn": True, "eng": False, "xxx": None, "rus": False, "swe": True})


def test_each_branch_has_its_own_background():
    assert TASK.background("all") == ("rus", "swe")
    assert (TASK.candidates("tonal"), TASK.background("tonal")) == (("cmn", "xxx"), ("eng", "rus", "swe"))
    assert (TASK.candidates("non-tonal"), TASK.background("non-tonal")) == (("eng", "xxx"), ("cmn", "rus", "swe"))


def test_no_tonal_target_means_no_gate():
    task = Task(("eng", "deu"), ("swe",), {"eng": False, "deu": False, "swe": True})
    assert list(possible_systems(task, ["wb", "gt"])) == ["ubpm", "garbage", "ubpm-wb"]


def test_confidence_measures():
    languages, background = np.array([[-2.0, -3.0, -7.0]]), np.array([-2.5])
    assert confidence("ubpm", languages, background).tolist() == [[0.5, -0.5, -4.5]]
    assert confidence("garbage", languages, background).tolist() == [[2, 1, -3]]


def test_best_threshold():
    scores = np.array([0.1, 0.2, 0.3, 0.4, 0.6, 0.7, 0.8])
    reject = np.array([1, 0, 1, 1, 0, 0, 1], bool)
    assert best_threshold(scores, ~reject, reject) == 0.5
    assert best_threshold(scores, ~reject, np.zeros(7, bool)) == PRUNED
