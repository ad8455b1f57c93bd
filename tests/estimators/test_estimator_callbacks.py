"""scikit-learn's callbacks on the estimators."""

import pickle

import keras
import numpy as np
import pytest
import sklearn
from builders import network
from sklearn.base import clone
from sklearn.callback import FitCallback, ProgressBar, ScoringMonitor
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from test_estimators import SPECIES, X, classifier


class Recorder(FitCallback):
    def __init__(self, stop_after=None):
        self.events, self.stop_after = [], stop_after

    def setup(self, estimator, context):
        self.events.append("setup")

    def on_fit_task_begin(self, estimator, context):
        self.events.append(f"begin {context.task_name}")

    def on_fit_task_end(self, estimator, context):
        self.events.append(f"end {context.task_name}")
        return context.task_id == self.stop_after

    def teardown(self, estimator, context):
        self.events.append("teardown")


class Snapshots(Recorder):
    def on_fit_task_end(self, estimator, context, *, X=None, fitted_estimator=None):
        self.events.append((fitted_estimator, X))


def test_each_epoch_is_a_subtask_and_true_stops_training():
    def build(meta):
        builds.append(meta)
        return network(meta)

    recorder, epochs, builds = Recorder(stop_after=1), [], []
    counter = keras.callbacks.LambdaCallback(on_epoch_end=lambda epoch, logs: epochs.append(epoch))
    fitted = classifier(build, keras_callbacks=[counter]).set_callbacks(recorder).fit(X, SPECIES)
    two_epochs = ["begin epoch", "end epoch"] * 2
    assert recorder.events == ["setup", "begin fit", *two_epochs, "end fit", "teardown"]
    assert epochs == [0, 1] and len(fitted.history_["loss"]) == 2
    assert len(builds) == 1, "nobody asked for a snapshot"


def test_a_snapshot_predicts_as_if_training_had_stopped_there():
    snapshots = Snapshots()
    classifier(epochs=3).set_callbacks(snapshots).fit(X, SPECIES)
    taken = [event for event in snapshots.events if isinstance(event, tuple)]
    for epochs, (snapshot, given) in zip([1, 2, 3, 3], taken, strict=True):
        stopped = classifier(epochs=epochs).fit(X, SPECIES)
        np.testing.assert_allclose(snapshot.predict_proba(X), stopped.predict_proba(X), atol=1e-4)
        assert len(snapshot.history_["loss"]) == epochs and given is X


def test_teardown_runs_when_fit_raises():
    recorder = Recorder()
    with pytest.raises(ValueError, match="3 classes"):
        classifier(model__outputs=2).set_callbacks(recorder).fit(X, SPECIES)
    assert recorder.events == ["setup", "teardown"]


# scikit-learn 1.10 renamed the monitor's parameter and its records.
SCORING, RECORDS = (
    ("scoring", "data")
    if sklearn.__version__.startswith("1.9")
    else ("scoring_train", "train_scores")
)


def accuracy_monitor():
    return ScoringMonitor(**{SCORING: "accuracy"})


def scores_in(monitor):
    rows = [row for log in monitor.get_logs(select="all") for row in getattr(log, RECORDS)]
    return [(row["task_id_path"], row["task_name"], round(row["accuracy"], 6)) for row in rows]


def test_the_built_in_callbacks_alone_and_in_a_pipeline(capsys):
    monitor = accuracy_monitor()
    model = classifier(epochs=3).set_callbacks(monitor, ProgressBar()).fit(X, SPECIES)
    assert [name for _, name, _ in scores_in(monitor)] == ["fit", "epoch", "epoch", "epoch"]
    assert scores_in(monitor)[0][2] == round(model.score(X, SPECIES), 6)
    assert "100%" in capsys.readouterr().out
    assert pickle.loads(pickle.dumps(model)).score(X, SPECIES) == model.score(X, SPECIES)
    pipeline = make_pipeline(StandardScaler(), clone(model).set_callbacks(monitor))
    pipeline.set_callbacks(ProgressBar()).fit(X, SPECIES)
    assert len(scores_in(monitor)) == 8


@pytest.mark.slow
def test_a_search_records_the_same_with_one_job_and_with_two():
    def build(meta, units):  # local, as a builder in a notebook cell is
        hidden = keras.layers.Dense(units, "relu")
        return keras.Sequential([keras.Input((4,)), hidden, keras.layers.Dense(meta["n_classes_"])])

    records = []
    for jobs in (1, 2):
        monitor = accuracy_monitor()
        model = classifier(build, epochs=2).set_callbacks(monitor)
        search = GridSearchCV(
            model, {"model__units": [2, 8]}, cv=2, n_jobs=jobs, error_score="raise"
        )
        search.set_callbacks(ProgressBar()).fit(X, SPECIES)
        records.append(sorted(scores_in(monitor)))
    assert records[0] == records[1] and len(records[0]) == 5 * 3
