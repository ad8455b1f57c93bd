"""Prepared tables that were pickled by a release open whole, and go on working."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from every_kind import OPTIONS, every_kind, new_rows
from sklearn.base import clone

from course_utils import datasets

STORED = Path(__file__).parents[1] / "stored"
# The samples were pickled under one version of scikit-learn, and must open under the others.
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


def test_the_penguins_of_the_first_release_still_open():
    table, expected = pickle.loads((STORED / "prepared_table.pkl").read_bytes())
    birds = datasets.penguins().iloc[::8]
    assert np.array_equal(table.transform(birds), expected)
    assert np.array_equal(table.test.arrays()[0], table.transform(birds.loc[table.test.index]))


@pytest.mark.parametrize("name", OPTIONS)
@pytest.mark.parametrize("form", [1, 2])
def test_a_stored_table_gives_what_it_gave_when_it_was_stored(form, name):
    table, stored = pickle.loads((STORED / f"prepared_tables_format_{form}.pkl").read_bytes())[name]
    table = pickle.loads(pickle.dumps(table))
    parts = table.train, table.validation, table.test
    for part, (x, y), index in zip(parts, stored["parts"], stored["index"], strict=True):
        assert np.array_equal(part.arrays()[0], x) and np.array_equal(part.arrays()[1], y)
        assert list(part.index) == index and list(part.frames()[0]) == stored["names"]
        assert np.array_equal(table.transform(every_kind().loc[index]), x)
    assert (table.classes, table.categories) == (stored["classes"], stored["categories"])
    assert table.left_out == {} and len(table.train.dataset(1000)) == 1
    assert np.array_equal(table.transform(new_rows()), stored["new_rows"])

    assert list(table.preprocessor.get_feature_names_out()) == list(map(str, stored["names"]))
    training = every_kind().rename(columns=str).loc[sorted(set(table.train.index))]
    refitted = clone(table.preprocessor).fit_transform(training)
    np.testing.assert_allclose(refitted, table.preprocessor.transform(training), atol=1e-6)
