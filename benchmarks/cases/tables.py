"""`read_table` and `prepare` beside hand-written pandas and scikit-learn."""

import tempfile
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from measuring import once, peak_megabytes

LARGE, SMALL = 1_000_000, 5_000


def make_frame(rows):
    """Twenty columns: ten measurements with gaps, three counts, six of labels and a target."""
    import numpy as np
    import pandas as pd

    rng = np.random.default_rng(0)
    columns = {}
    for number in range(10):
        values = rng.normal(50, 10, rows).round(2)
        columns[f"measure_{number}"] = np.where(rng.random(rows) < 0.02, np.nan, values)
    for number in range(3):
        columns[f"count_{number}"] = rng.integers(0, 1000, rows)
    colours = pd.Series(["red", "green", "blue", "cyan", "amber"]).array
    for number in range(6):
        columns[f"label_{number}"] = colours.take(rng.integers(0, len(colours), rows))
    return pd.DataFrame({**columns, "target": (rng.random(rows) < 0.1).astype(int)})


@contextmanager
def csv_file(rows):
    import pyarrow
    import pyarrow.csv

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        unquoted = pyarrow.csv.WriteOptions(quoting_style="none", include_header=False)
        frame = make_frame(rows)
        with path.open("wb") as file:
            file.write(",".join(frame).encode() + b"\n")
            pyarrow.csv.write_csv(pyarrow.table(frame), file, unquoted)
        del frame
        yield path


def ours(rows):
    from course_utils.tabular import prepare, read_table

    with csv_file(rows) as path:
        return once(lambda: prepare(read_table(path), "target"))


def memory(rows):
    """The most memory that the job adds, which should be the same multiple of any file's size."""
    from course_utils.tabular import prepare, read_table

    with csv_file(SMALL) as path:
        prepare(read_table(path), "target")  # loads the libraries
        header, body = path.read_bytes().split(b"\n", 1)
        with path.open("wb") as file:  # in pieces, so that writing it sets no peak
            file.writelines([header + b"\n", *[body] * (rows // SMALL)])
        before, size = peak_megabytes(), path.stat().st_size / 1e6
        result = once(lambda: prepare(read_table(path), "target"))
        return result | {"file MB": size, "memory / file": (peak_megabytes() - before) / size}


def by_hand(rows):
    import pandas as pd
    from sklearn.compose import ColumnTransformer
    from sklearn.impute import SimpleImputer
    from sklearn.model_selection import train_test_split
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    def work():
        x = pd.read_csv(path)
        y = x.pop("target")
        train, rest, _, y_rest = train_test_split(x, y, test_size=0.3, stratify=y, random_state=0)
        held_out = train_test_split(rest, test_size=0.5, stratify=y_rest, random_state=0)
        numeric = x.select_dtypes("number").columns
        fill_and_scale = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
        encoder = ColumnTransformer(
            [("numbers", fill_and_scale, numeric)],
            remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
        )
        parts = [encoder.fit_transform(train), *map(encoder.transform, held_out)]
        return [part.astype("float32") for part in parts]

    with csv_file(rows) as path:
        return once(work)


def output_form(form):
    from course_utils import setup
    from course_utils.tabular import prepare

    if form in ("tensors", "dataset"):
        setup()
        import tensorflow as tf

        tf.constant(0)  # starts the runtime
    train = prepare(make_frame(LARGE), "target").train
    if form == "dataset":
        return once(lambda: sum(1 for _ in train.dataset(1024)))
    return once(getattr(train, form))


def whole_job(rows):
    return {
        "read_table + prepare": partial(ours, rows),
        "pandas.read_csv + ColumnTransformer": partial(by_hand, rows),
    }


CASES = {
    "CSV file to model input, 1,000,000 rows by 20 columns": whole_job(LARGE),
    "CSV file to model input, 5,000 rows by 20 columns": whole_job(SMALL),
    "CSV file to model input, memory as the file grows": {
        f"{rows:,} rows": partial(memory, rows) for rows in (LARGE // 2, LARGE, 2 * LARGE)
    },
    **{
        f"Training part of 1,000,000 rows as {title}": {f".{form}()": partial(output_form, form)}
        for form, title in [
            ("arrays", "arrays"),
            ("tensors", "tensors"),
            ("frames", "frames"),
            ("dataset", "a dataset, with one epoch in batches of 1,024"),
        ]
    },
}
