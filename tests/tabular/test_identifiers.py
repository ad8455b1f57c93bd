"""The rows of one identifier stay in one part, and an identifier is never a quantity."""

import numpy as np
import pandas as pd
import pytest

from course_utils.tabular import TableError, prepare

pytestmark = pytest.mark.filterwarnings("ignore:Left out", "error:Rows with")

ROWS = 600
COUNT = np.arange(ROWS)


def make_frame(**columns):
    size, y = np.random.default_rng(0).normal(size=(2, ROWS))
    return pd.DataFrame({"size": size, "y": y, **columns})


def n_split_apart(table, column):
    """Count the values that are in more than one part."""
    parts = table.train, table.validation, table.test
    values = pd.concat(column[part.index].dropna().drop_duplicates() for part in parts)
    return values[values.duplicated()].nunique()


PATIENTS = {
    "two visits each": ("patient_id", COUNT // 2),
    "fifty visits each": ("patient_id", COUNT % 12),
    "a few second visits": ("id", COUNT % 560),
    "with gaps": ("PatientID", np.where(COUNT % 5, COUNT // 4, np.nan)),
    "eighteen digits": ("patient_id", 10**17 + COUNT // 4),
    "text": ("Patient ID", [f"P{n % 30}" for n in COUNT]),
    "numbers as text": ("patient_id", [str(n % 30) for n in COUNT]),
    "categories": ("patient_id", pd.Categorical(COUNT % 30)),
    "codes under another name": ("patient", [f"P{n // 4:04}" for n in COUNT]),
}


@pytest.mark.parametrize(("name", "values"), PATIENTS.values(), ids=PATIENTS)
@pytest.mark.parametrize("features", [None, ["size"]])
def test_rows_of_one_identifier_stay_together_and_the_user_is_told(name, values, features):
    frame = make_frame(**{name: values})
    with pytest.warns(UserWarning, match=f"Rows with the same '{name}' stay in one part") as caught:
        table = prepare(frame, "y", features=features)
    assert n_split_apart(table, frame[name]) == 0
    assert len(table.train) + len(table.validation) + len(table.test) == ROWS
    assert 70 <= len(table.test) <= 110
    assert list(table.train.frames()[0]) == ["size"]
    assert {warning.filename for warning in caught} == {__file__}


@pytest.mark.parametrize("values", [COUNT, 7], ids=["distinct", "constant"])
def test_an_identifier_that_forms_no_groups_leaves_the_split_alone(values):
    table = prepare(make_frame(patient_id=values), "y")
    assert table.test.index.equals(prepare(make_frame(), "y").test.index)


def test_groups_false_splits_by_row():
    table = prepare(make_frame(patient_id=COUNT // 4), "y", groups=False)
    assert table.test.index.equals(prepare(make_frame(), "y").test.index)
    assert table.left_out == {"patient_id": "identifiers"}


def test_nested_identifiers_are_grouped_by_the_outer_one():
    frame = make_frame(order_id=COUNT // 2, customer_id=COUNT // 10)
    with pytest.warns(UserWarning, match="same 'customer_id'"):
        table = prepare(frame, "y")
    assert n_split_apart(table, frame["customer_id"]) == 0


def test_crossed_identifiers_are_asked_about():
    frame = make_frame(user_id=COUNT // 10, film_id=COUNT % 37)
    with pytest.raises(TableError, match=r"'user_id', 'film_id' repeat.*groups=.*groups=False"):
        prepare(frame, "y")
    assert n_split_apart(prepare(frame, "y", groups="user_id"), frame["user_id"]) == 0


def test_too_few_identifiers_to_split_are_asked_about():
    with pytest.raises(TableError, match=r"each 'shop_id' kept together.*groups=False"):
        prepare(make_frame(shop_id=COUNT % 2), "y")


def test_a_label_that_belongs_to_one_group_is_left_out():
    frame = make_frame(patient=COUNT % 30, surname=[f"Mac {n % 30}" for n in COUNT])
    table = prepare(frame, "y", groups="patient")
    assert table.left_out == {"surname": "no test row has a label that a training row has"}


def test_a_numeric_identifier_among_the_features_is_a_category():
    frame = make_frame(product_id=np.resize([100, 205, 999], ROWS))
    table = prepare(frame, "y", features="product_id")
    assert table.categories == {"product_id": [100, 205, 999]}
    new = pd.DataFrame({"product_id": [205.0, 206.0]})
    assert table.transform(new).tolist() == [[0, 1, 0], [0, 0, 0]]


def test_a_numeric_identifier_as_the_target_is_classes():
    table = prepare(make_frame(product_id=COUNT % 30), "product_id")
    assert table.classes == list(range(30))


def test_fractions_booleans_and_other_words_are_no_identifiers():
    frame = make_frame(pipe_id=COUNT % 7 / 4, has_id=COUNT % 2 == 0, paid=COUNT % 9)
    names = list(prepare(frame, "y").train.frames()[0])
    assert names == ["size", "pipe_id", "paid", "has_id=False", "has_id=True"]
