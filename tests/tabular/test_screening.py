"""`prepare` leaves out counters, identifiers and free text, keeps measurements, and sees leaks."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

from course_utils import datasets
from course_utils.tabular import TableError, prepare

pytestmark = pytest.mark.filterwarnings(
    "error:Left out", "error:.* is given away", "error:Rows with"
)

ROWS = 300
COUNT = np.arange(ROWS)
RNG = np.random.default_rng(0)
NOISE, SORTED = RNG.normal(size=ROWS), np.repeat([0, 1], ROWS // 2)


def prepared(columns, y=None, **options):
    y = np.random.default_rng(1).permutation(SORTED) if y is None else y
    return prepare(pd.DataFrame({**columns, "noise": NOISE, "y": y}), "y", **options)


COUNTERS = {
    "from one": COUNT + 1,
    "in tens from a million": 10**6 + 10 * COUNT,
    "of eighteen digits": 10**17 + COUNT,
    "downwards": COUNT[::-1],
    "with blanks": np.where(RNG.random(ROWS) < 0.1, np.nan, COUNT),
    "with repeats": np.where(COUNT % 25 == 1, COUNT - 1, COUNT),
    "with slips": np.where(COUNT % 50 == 7, 99_999, COUNT),
    "with a fraction": np.where(COUNT == 7, 6.5, COUNT),
    "with a jump": COUNT + 5000 * SORTED,
    "restarting": np.r_[0:200, 0:100],
    "nullable": pd.array([None, *COUNT[1:]], "Int64"),
    "as text": ["?", *map(str, COUNT[1:])],
}


@pytest.mark.parametrize("values", COUNTERS.values(), ids=COUNTERS)
def test_a_counter_is_left_out_whatever_its_name(values):
    with pytest.warns(UserWarning, match=r"Left out: 'weight' \(a row counter\)"):
        table = prepared({"weight": values}, SORTED)
    assert table.left_out == {"weight": "a row counter"}
    assert list(table.train.frames()[0]) == ["noise"]


SERIAL_NUMBERS = {
    "shuffled": (RNG.permutation(ROWS), "evenly spaced"),
    "with rows deleted, and shuffled": (RNG.choice(400, ROWS, replace=False), "evenly spaced"),
    "sorted postcodes": (5000 + np.sort(RNG.choice(450, ROWS, replace=False)), "evenly spaced"),
    "sorted invoices": (np.sort(RNG.choice(2000, ROWS, replace=False)), "repeat too seldom"),
}


@pytest.mark.parametrize(("values", "reason"), SERIAL_NUMBERS.values(), ids=SERIAL_NUMBERS)
def test_other_numberings_are_left_out_and_not_called_counters(values, reason):
    with pytest.warns(UserWarning, match="Left out: 'weight'"):
        assert reason in prepared({"weight": values}, SORTED).left_out["weight"]


INCOMES = RNG.permutation(np.unique(RNG.lognormal(11, 1, 400).round()))[:ROWS]
MEASUREMENTS = {
    "distinct incomes": INCOMES,
    "sorted incomes": np.sort(INCOMES),
    "distinct grams": RNG.choice(np.arange(2500, 4500), ROWS, replace=False),
    "sorted grams": np.sort(RNG.normal(3500, 400, ROWS).round()),
    "sorted ages": np.sort(RNG.integers(18, 99, ROWS)),
    "distinct fractions": RNG.random(ROWS),
    "an even scale": np.linspace(0, 1, ROWS),
    "years": 1725 + COUNT,
    "hours in order": COUNT % 24,
    "minutes in order": COUNT % 60,
    "a running total": RNG.integers(1, 500, ROWS).cumsum(),
    "a random walk": RNG.choice([-1, 1, 1], ROWS).cumsum(),
    "days in order": pd.date_range("2024", periods=ROWS),
    "versions": [f"1.{n % 3}.1{n % 2}" for n in COUNT],
    "towns": [f"town {n % 40}" for n in COUNT],
    "long answers": ["I agree with this more than I can say", "I do not agree at all"] * 150,
}


@pytest.mark.parametrize("values", MEASUREMENTS.values(), ids=MEASUREMENTS)
def test_a_measurement_is_kept(values):
    assert prepared({"x": values}).left_out == {}


UNFIT = {
    "RowNumber": COUNT,
    "customer_id": RNG.choice(10**8, ROWS),
    "name": [f"person {n}" for n in COUNT],
    "account": [f"{n:05}" for n in COUNT],
    "card": [str(10**18 + n**3) for n in COUNT],
    "review": [f"it took {n % 60} days to reach my door" for n in COUNT],
    "day": [f"{n % 28 + 1}/01/2024" for n in COUNT],
}


def test_one_warning_names_all_that_is_left_out():
    with pytest.warns(UserWarning) as caught:
        table = prepared(UNFIT)
    assert list(table.left_out) == list(UNFIT) and len(caught) == 1
    assert all(repr(name) in str(caught[0].message) for name in UNFIT)
    assert caught[0].filename == __file__
    assert table.transform(pd.DataFrame({"noise": [0.0]})).shape == (1, 1)


def test_features_overrules():
    table = prepared(UNFIT, features=["RowNumber", "review"], encoding="codes")
    assert table.left_out == {} and list(table.train.frames()[0]) == ["RowNumber", "review"]


def test_a_table_of_nothing_but_counters_says_why_nothing_is_left():
    with pytest.raises(TableError, match=r"'n': 'a row counter'.*features="):
        prepare(pd.DataFrame({"n": COUNT, "y": SORTED}), "y")


def table_of(values, n_rows):
    rng = np.random.default_rng(0)
    noise, y = rng.normal(size=(2, n_rows))
    return pd.DataFrame({"x": rng.choice(values, n_rows), "noise": noise, "y": y})


DAYS = pd.date_range("2021-03-01", periods=2000)
MINUTES = pd.date_range("2021-03-01", periods=1440, freq="min")
MONTHS = pd.period_range("1949-01", periods=144, freq="M")
SURNAMES = ["Mc" + "".join(letters) for letters in product("abcdefghijklmno", repeat=3)]
TIMES = {
    "five dates": (DAYS[:5].strftime("%d/%m/%Y"), "dates as text"),
    "many dates": (DAYS.strftime("%d.%m.%y"), "dates as text"),
    "dates with times": (MINUTES.strftime("%m/%d/%Y %H:%M"), "dates as text"),
    "months": (MONTHS.astype(str), "dates as text"),
    "named months": (MONTHS.strftime("%b-%y"), "dates as text"),
    "three times": (["08:00", "12:30", "18:00"], "times of day"),
    "many times": (MINUTES.strftime("%H:%M:%S"), "times of day"),
}
LABELS = {
    "300 surnames": (SURNAMES[:300], "too many labels"),
    "3,000 surnames": (SURNAMES[:3000], "too many labels"),
    "invoices": ([f"{100 + n % 800}-{n % 90 + 10}-{1000 + n}" for n in range(5000)], "identifiers"),
    "sentences": ([f"it took {n} days to reach my door" for n in range(60)], "free text"),
}


@pytest.mark.parametrize(("values", "reason"), (TIMES | LABELS).values(), ids=TIMES | LABELS)
@pytest.mark.parametrize("n_rows", [100, 10_000])
def test_short_and_long_tables_get_the_same_true_reason(values, reason, n_rows):
    with pytest.warns(UserWarning, match=rf"Left out: 'x' \({reason}"):
        table = prepare(table_of(values, n_rows), "y", groups=False)
    assert list(table.train.frames()[0]) == ["noise"]


@pytest.mark.parametrize("values", [values for values, _ in TIMES.values()], ids=TIMES)
def test_times_that_are_converted_as_advised_vary_on_the_test_rows(values):
    frame = table_of(values, 100)
    with pytest.raises(TableError, match=r"Convert it with pd.to_datetime\(column, format=...\).$"):
        prepare(frame, "y", features="x")
    frame["x"] = pd.to_datetime(frame["x"], format="mixed")
    x, _ = prepare(frame, "y", features="x").test.arrays()
    assert x.shape == (15, 1) and x.std() > 0.5


@pytest.mark.parametrize("encoding", ["one-hot", "codes"])
@pytest.mark.parametrize("dtype", [object, "category"])
def test_labels_that_are_all_new_in_the_test_rows_are_no_feature(encoding, dtype):
    frame = table_of([0], 2000).assign(x=pd.Series(SURNAMES[:2000], dtype=dtype))
    with pytest.raises(TableError, match=r"No test row has a label of 'x'.*out of features="):
        prepare(frame, "y", features=["x", "noise"], encoding=encoding)


def test_a_target_may_have_more_classes_than_a_feature_has_categories():
    assert len(prepare(table_of(SURNAMES[:150], 5000), "x").classes) == 150


RARE = (COUNT % 10 == 0).astype(int)
LEAKS = {
    "the target in words": (np.where(SORTED, "yes", "no"), SORTED),
    "a finer label": ([f"code {n // 10}" for n in COUNT], SORTED),
    "filled for positives alone": (np.where(RARE, RNG.normal(60, 9, ROWS), np.nan), RARE),
    "the number that was banded": (INCOMES, pd.qcut(INCOMES, 5, labels=False)),
    "the quantity in other units": (np.log(INCOMES), INCOMES),
}


@pytest.mark.parametrize(("values", "y"), LEAKS.values(), ids=LEAKS)
def test_a_column_that_gives_the_target_away_is_kept_with_a_warning(values, y):
    with pytest.warns(UserWarning, match="'y' is given away by 'x' alone"):
        assert prepared({"x": values}, y).left_out == {}


def test_strong_features_and_rare_classes_raise_no_alarm():
    assert prepare(datasets.penguins(), "species").left_out == {}
    assert prepare(datasets.stroke(), "stroke").left_out == {}
    assert prepared({"x": INCOMES * RNG.lognormal(0, 0.3, ROWS)}, INCOMES).left_out == {}
