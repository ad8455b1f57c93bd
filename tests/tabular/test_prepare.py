"""`prepare` cannot leak, takes every kind of column, and names the column when it refuses."""

import datetime
import pickle

import keras
import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from course_utils.tabular import TableError, prepare

ROWS = 200
# A warning that a test does not expect is a column wrongly left out, or a false alarm.
pytestmark = pytest.mark.filterwarnings(
    "error:Left out", "error:.* is given away", "error:Rows with"
)


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "age": rng.permutation(ROWS) + 0.5,
            "weight": np.where(rng.random(ROWS) < 0.2, np.nan, rng.lognormal(size=ROWS)),
            "colour": rng.choice(["red", "green", "blue"], ROWS),
            "ill": np.repeat(["no", "yes"], [180, 20]),
        },
        index=[f"p{row}" for row in range(ROWS)],
    )


def parts(table):
    return table.train, table.validation, table.test


def epoch(dataset):
    return [np.concatenate(batches) for batches in zip(*dataset.as_numpy_iterator(), strict=True)]


def encoded(values, dtype=None, **options):
    """Prepare one column that repeats these values, and return the table and their encoding."""
    column = pd.Series(list(values) * 12, dtype=dtype)
    frame = pd.DataFrame({"x": column, "y": np.arange(len(column)) + 0.5})
    table = prepare(frame, "y", validation=0, test=0, scale=False, **options)
    return table, table.train.frames()[0].loc[range(len(values))].to_numpy().tolist()


def test_parts_are_disjoint_complete_and_stratified(frame):
    table = prepare(frame, "ill", validation=0.2, test=30)
    assert [len(part) for part in parts(table)] == [130, 40, 30]
    assert sorted(label for part in parts(table) for label in part.index) == sorted(frame.index)
    assert [part.arrays()[1].sum() for part in parts(table)] == [13, 4, 3]
    assert table.classes == ["no", "yes"]
    for part in parts(table):
        assert np.array_equal(part.arrays()[1], frame.loc[part.index, "ill"] == "yes")


@pytest.mark.parametrize("seed", range(20))
def test_sizes_are_exact_and_every_class_is_in_every_part(seed):
    rng = np.random.default_rng(seed)
    y = np.repeat(range(5), rng.choice([3, 4, 5, 60], 5))
    validation, test = rng.integers(5, len(y) // 3 + 1, 2)
    frame = pd.DataFrame({"x": 1.0, "y": y})
    table = prepare(frame, "y", validation=validation, test=test, seed=seed)
    assert (len(table.validation), len(table.test)) == (validation, test)
    assert all(set(part.arrays()[1]) == set(range(5)) for part in parts(table))


def test_seed_alone_decides_the_split(frame):
    first = prepare(frame, "ill").test.index
    assert first.equals(prepare(frame, "ill", oversample=True, encoding="codes").test.index)
    assert set(first) != set(prepare(frame, "ill", seed=1).test.index)


def test_values_match_scikit_learn_fitted_on_the_training_rows(frame):
    table = prepare(frame, "ill")
    numeric = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    by_hand = ColumnTransformer(
        [("numbers", numeric, ["age", "weight"]), ("labels", OneHotEncoder(), ["colour"])]
    ).fit(frame.loc[table.train.index])
    for part in parts(table):
        expected = by_hand.transform(frame.loc[part.index])
        np.testing.assert_allclose(part.arrays()[0], expected, atol=1e-6)


def test_held_out_values_teach_nothing(frame):
    before = prepare(frame, "ill")
    held_out = frame.index.difference(before.train.index)
    frame.loc[held_out, ["age", "weight", "colour"]] = [1e6, 1e6, "violet"]
    after = prepare(frame, "ill")
    assert np.array_equal(before.train.arrays()[0], after.train.arrays()[0])
    assert after.categories == {"colour": ["blue", "green", "red"]}
    assert not after.test.arrays()[0][:, 2:].any()


def test_oversampling_only_repeats_training_rows(frame):
    plain, balanced = prepare(frame, "ill"), prepare(frame, "ill", oversample=True)
    assert np.bincount(balanced.train.arrays()[1]).tolist() == [126, 126]
    assert set(balanced.train.index) == set(plain.train.index)
    x = balanced.train.frames()[0]
    pd.testing.assert_frame_equal(x, plain.train.frames()[0].loc[x.index])
    for ours, theirs in zip(parts(balanced)[1:], parts(plain)[1:], strict=True):
        pd.testing.assert_frame_equal(ours.frames()[0], theirs.frames()[0])


def test_four_forms_hold_the_same_rows(frame):
    part = prepare(frame, "ill").validation
    x, y = part.arrays()
    assert (x.dtype, y.dtype) == (np.float32, np.int64)
    dataset = part.dataset(7)
    for other_x, other_y in [part.tensors(), part.frames(), epoch(dataset), epoch(dataset)]:
        assert np.array_equal(other_x, x) and np.array_equal(other_y, y)
    assert list(part.frames()[0]) == ["age", "weight", "colour=blue", "colour=green", "colour=red"]


def test_training_dataset_reshuffles_the_same_rows(frame):
    train = prepare(frame, "ill").train
    dataset = train.dataset(32)
    assert len(dataset) == 5 and dataset.element_spec[0].shape.as_list() == [None, 5]
    first, second, rows = map(np.column_stack, [epoch(dataset), epoch(dataset), train.arrays()])
    assert not np.array_equal(first, second)
    assert sorted(first.tolist()) == sorted(second.tolist()) == sorted(rows.tolist())
    assert np.array_equal(first, np.column_stack(epoch(train.dataset(32))))


def test_fit_sees_a_new_order_each_epoch(frame):
    class FirstAge(keras.Model):
        def train_step(self, batch):
            return {"age": batch[0][0, 0]}

    model = FirstAge()
    model.compile()
    dataset = prepare(frame, "ill").train.dataset(500)
    ages = model.fit(dataset, epochs=3, shuffle=False, verbose=0).history["age"]
    assert len(set(ages)) == 3


def test_nothing_is_shared_with_the_caller(frame):
    original = frame.copy()
    part = prepare(frame, "ill", oversample=True).train
    pd.testing.assert_frame_equal(frame, original)
    for array in part.arrays():
        array[:] = 9
    assert all(array.max() < 9 for array in part.arrays())


@pytest.mark.parametrize("dtype", [object, "string", "string[pyarrow]", "category"])
def test_labels_ignore_case_and_space(dtype):
    table, rows = encoded(["Red", " red ", "Red", "blue", None, " "], dtype)
    assert table.categories == {"x": ["blue", "Red"]}
    assert rows == [[0, 1], [0, 1], [0, 1], [1, 0], [0, 0], [0, 0]]


DAYS = ["1970-01-02", "1970-01-04", None]


@pytest.mark.parametrize(
    ("values", "dtype", "expected"),
    [
        *[([1, 3, None], d, [1, 3, 2]) for d in ["Int64", "Float32", "int8[pyarrow]", object]],
        ([1, 3, pd.NA], object, [1, 3, 2]),
        ([True, False], bool, [1, 0]),
        *[([True, False, None], dtype, [1, 0, 2]) for dtype in ["boolean", object]],
        *[(DAYS, d, [1, 3, 2]) for d in ["datetime64[ns]", "datetime64[s, UTC]"]],
        ([datetime.date(1970, 1, 2), None], object, [1, 1]),
        (DAYS, "period[D]", [1, 3, 2]),
        (["1D", "3D", None], "timedelta64[ns]", [1, 3, 2]),
        (["low", "high", None], pd.CategoricalDtype(["low", "mid", "high"], True), [0, 1, 2]),
        ([10, 2], "category", [1, 0]),
        (["é", "e\u0301", "Ｅ", "e"], object, [1, 1, 0, 0]),
        ([1, "1", 1.0, "a"], object, [0, 0, 0, 1]),
        *[([None, None], d, [0, 0]) for d in [float, object, "string", "datetime64[ns]"]],
    ],
)
def test_every_kind_of_column_becomes_the_right_numbers(values, dtype, expected):
    assert encoded(values, dtype, encoding="codes")[1] == [[value] for value in expected]


def test_constant_and_empty_columns_are_zero(frame):
    frame = frame.assign(same=7, empty=np.nan, blank=pd.Series(dtype="string"))
    table = prepare(frame, "ill", features=["same", "empty", "blank"])
    assert not table.test.arrays()[0].any()
    assert table.transform(frame.assign(empty=5e4, blank="new")[:1]).tolist() == [[0, 0]]


def test_transform_matches_columns_by_name(frame):
    table = pickle.loads(pickle.dumps(prepare(frame, "ill", encoding="codes")))
    new = frame.loc[table.test.index, ["colour", "weight", "age"]].assign(extra=1)
    assert np.array_equal(table.transform(new), table.test.arrays()[0])
    assert table.transform(new[:2].assign(colour=["violet", "RED"]))[:, 2].tolist() == [3, 2]
    assert table.transform(new[:0]).shape == (0, 3)
    with pytest.raises(TableError, match=r"no column 'age'. Did you mean 'Age'"):
        table.transform(new.rename(columns={"age": "Age"}))
    with pytest.raises(TableError, match=r"'age' should hold numbers.*'old'"):
        table.transform(new.assign(age="old"))


@pytest.mark.parametrize(
    ("values", "task", "classes", "first"),
    [
        ([10, 2], None, [2, 10], 1),
        ([1.0, 0.0], None, [0, 1], 1),
        ([True, False], None, [False, True], 1),
        ([10, 2], "regression", None, 10),
        ([2.5, 0.5], None, None, 2.5),
        (range(25, 0, -1), None, None, 25),
        (range(25, 0, -1), "classification", list(range(1, 26)), 24),
    ],
)
def test_target_is_classes_or_a_quantity(frame, values, task, classes, first):
    frame["ill"] = np.resize(list(values), ROWS)
    table = prepare(frame, "ill", task=task)
    assert table.classes == classes
    assert pd.concat(part.frames()[1] for part in parts(table))["p0"] == first


def test_a_part_may_be_empty(frame):
    table = prepare(frame, "ill", validation=0)
    assert table.validation.arrays()[0].shape == (0, 5) and not list(table.validation.dataset())


COUNT = np.arange(ROWS)


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({}, {"target": "Ill"}, "no column 'Ill'. Did you mean 'ill'"),
        ({}, {"features": ["wieght"]}, "Did you mean 'weight'"),
        ({}, {"features": ["age", "ill"]}, "'ill' or its groups is also among the features"),
        ({}, {"features": []}, "no column to predict"),
        ({"ill": ["a", "b"] * 99 + ["c"] * 2}, {}, "'ill': some part would have no 'c'"),
        ({"ill": "no"}, {}, r"'ill': it holds only \['no'\]"),
        ({"ill": [f"p{n}" for n in COUNT]}, {}, "'ill': it holds identifiers"),
        ({"ill": pd.Timestamp("2024")}, {}, "'ill' should hold numbers: it holds dates"),
        ({"ill": np.nan}, {}, "'ill'"),
        ({}, {"test": 1}, "among its 2 classes"),
        ({}, {"groups": "color"}, "Did you mean 'colour'"),
        ({}, {"groups": "colour", "features": ["colour"]}, "groups is also among the features"),
        ({}, {"groups": "weight"}, "rows have no 'weight'"),
        ({"ward": COUNT // 180}, {"groups": "ward"}, "leaves none for training"),
        ({"ward": COUNT // 20}, {"groups": "ward"}, "some part would have no 'yes'"),
        ({}, {"test": 0.5, "validation": 100}, "leaves none for training"),
        ({}, {"test": 15.0}, "test must be a fraction"),
        ({}, {"encoding": "onehot"}, "encoding must be"),
        ({}, {"target": "age", "oversample": True}, "'age': it is a quantity"),
        ({"kg": [f"{n % 40 or '?'}" for n in COUNT]}, {}, r"'kg' holds numbers as text.*'\?'"),
        (
            {"day": [f"{n % 28 + 1}/01/2024" for n in COUNT]},
            {"features": "day"},
            "'day' holds dates as text",
        ),
        ({"age": [np.inf] + [1] * 199}, {}, "'age' is infinite.*'p0'"),
        ({"tags": [["a"]] * ROWS}, {}, "'tags' holds lists"),
    ],
)
def test_refusal_names_the_column_and_the_cause(frame, columns, options, message):
    with pytest.raises(ValueError, match=message):
        prepare(frame.assign(**columns), **{"target": "ill", **options})


def test_rows_repeated_before_the_split_are_refused(frame):
    with pytest.raises(TableError, match="oversample=True"):
        prepare(pd.concat([frame, frame[frame["ill"] == "yes"]]), "ill")


def test_very_many_categories_need_codes():
    frame = pd.DataFrame({"shop": [f"s{n % 1500}" for n in range(9000)], "y": np.arange(9000) % 7})
    with pytest.raises(TableError, match=r"'shop' has .* categories.*encoding='codes'"):
        prepare(frame, "y", features="shop")
    table = prepare(frame, "y", features="shop", encoding="codes")
    assert table.train.arrays()[0].shape == (6300, 1)


def test_every_refusal_is_named_at_once(frame):
    faulty = frame.assign(age=np.inf, tags=[["a"]] * ROWS, ill="no")
    with pytest.raises(
        TableError, match=r"(?s)'age' is infinite.*'tags' holds lists.*target 'ill'"
    ):
        prepare(faulty, "ill")
    with pytest.raises(TableError, match=r"(?s)mean 'ill'.*mean 'age'.*mean 'colour'"):
        prepare(frame, "Ill", features=["Age", "color"])


@pytest.mark.parametrize("target", ["ill", "age"])
def test_rows_with_no_target_are_left_out(frame, target):
    frame.loc[["p0", "p7"], target] = {"ill": [" ", None], "age": np.nan}[target]
    with pytest.warns(UserWarning, match=f"2 rows with no '{target}'"):
        table = prepare(frame, target, test=50)
    assert {row for part in parts(table) for row in part.index} == set(frame.index) - {"p0", "p7"}
    assert len(table.test) == 50


@pytest.mark.parametrize("layout", ["%Y%m%dT%H%M%S", "%Y%m%dT%H%M%SZ", "%Y-%m-%d", "%d %b %Y"])
def test_text_that_can_only_be_dates_counts_as_dates(frame, layout):
    days = pd.Series(pd.to_datetime(COUNT % 50, unit="D"), frame.index)
    as_text = prepare(frame.assign(day=days.dt.strftime(layout)), "ill")
    as_dates = prepare(frame.assign(day=days), "ill")
    pd.testing.assert_frame_equal(as_text.test.frames()[0], as_dates.test.frames()[0])


@pytest.mark.parametrize("target", ["ill", "age"])
@pytest.mark.parametrize("seed", range(5))
def test_each_group_stays_in_one_part_and_is_no_feature(frame, target, seed):
    frame["patient"] = [f"{'pP'[n % 2]}{n // 4}" for n in COUNT]
    table = prepare(frame, target, groups="patient", validation=0.2, test=40, seed=seed)
    patients = [set(frame.loc[part.index, "patient"].str.lower()) for part in parts(table)]
    assert [len(some) for some in patients] == [30, 10, 10] and len(set.union(*patients)) == 50
    assert "patient" not in table.categories
    if table.classes:
        assert [part.arrays()[1].sum() for part in parts(table)] == [12, 4, 4]


@pytest.mark.parametrize("encoding", ["one-hot", "codes"])
def test_preprocessor_is_the_fitted_transformer(frame, encoding):
    table = prepare(frame, "ill", encoding=encoding)
    assert isinstance(table.preprocessor, ColumnTransformer)
    training, test = frame.loc[table.train.index], frame.loc[table.test.index]
    assert np.array_equal(table.preprocessor.transform(test), table.test.arrays()[0])
    named = table.preprocessor.set_output(transform="pandas").fit(training).transform(test)
    pd.testing.assert_frame_equal(named, table.test.frames()[0])


def test_a_pipeline_refits_the_preprocessor_and_leaves_the_table_alone(frame):
    table, y = prepare(frame, "ill"), frame["colour"] == "red"
    before = table.transform(frame)
    pipeline = make_pipeline(table.preprocessor, LogisticRegression())
    assert cross_val_score(pipeline, frame, y, cv=2, error_score="raise").min() == 1
    pipeline.fit(frame[:50], y[:50])
    assert not np.array_equal(pipeline[0].transform(frame), before)
    assert np.array_equal(table.transform(frame), before)


def test_scikit_learn_s_global_output_setting_changes_nothing(frame):
    expected = prepare(frame, "ill", oversample=True).train.arrays()[0]
    with config_context(transform_output="pandas"):
        assert np.array_equal(prepare(frame, "ill", oversample=True).train.arrays()[0], expected)
