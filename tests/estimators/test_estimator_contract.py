"""scikit-learn's own checks."""

import pytest
from builders import network
from sklearn.utils.estimator_checks import parametrize_with_checks

from course_utils.estimators import KerasClassifier, KerasRegressor

SETTINGS = {"model__dtype": "float64", "optimizer__learning_rate": 0.03, "epochs": 10}
# A repeated row and a row of weight 2 land in different batches. test_estimators.py has the
# full-batch version of this check.
BATCHES_DIFFER = {
    f"check_sample_weight_equivalence_on_{kind}_data": "repeating a row changes the batches"
    for kind in ("dense", "sparse")
}


# The builder is set in the test: its address would be in the test's id, and differ by worker.
@parametrize_with_checks(
    [KerasClassifier(None, **SETTINGS), KerasRegressor(None, **SETTINGS)],
    expected_failed_checks=lambda estimator: BATCHES_DIFFER,
)
@pytest.mark.slow
# One check casts NaN to integers itself.
@pytest.mark.filterwarnings("ignore:invalid value encountered in cast:RuntimeWarning:sklearn")
def test_scikit_learn_check(estimator, check):
    check(estimator.set_params(model=network, random_state=0))
