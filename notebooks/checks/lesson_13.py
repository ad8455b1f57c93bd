"""Checks for lesson 13, tables."""

from typing import Any

import numpy as np
import pandas as pd

from course_utils.exercises import close, exercise, require, require_close, require_shape


@exercise("13.1", answer="one_hot_of")
def _one_hot_of(one_hot_of: Any) -> None:
    def encode(labels: list[str | None]) -> np.ndarray:
        hint = (
            "Give each label a row, even a gap."
            if None in labels
            else "Give each label a row. The columns must come from `categories`, not the labels."
        )
        try:
            result = one_hot_of(pd.Series(labels, index=range(10, 14)), ["tram", "bus", "walk"])
        except (KeyError, IndexError) as error:
            require(
                str(error) != "0" and not str(error).startswith("index 10 "),
                "the index of `labels` was taken for positions, but after a split it does not "
                "count from 0. Use `enumerate(labels)` or `labels.to_numpy()`.",
            )
            raise
        require_shape(
            result,
            (4, 3),
            f"for the labels {labels} and 3 categories, the result",
            hint,
        )
        return np.asarray(result, dtype=float)

    flags = np.eye(3)
    result = encode(["bus", "walk", "tram", "bus"])
    require(
        not close(result, flags[[0, 2, 1, 0]]),
        "your columns are in alphabetical order. Keep the order of `categories`.",
    )
    require_close(result, flags[[1, 2, 0, 1]], "the result")
    require_close(encode(["bus"] * 4), flags[[1] * 4], "when every label is the same, the result")
    result = encode(["walk", "ferry", None, "tram"])
    require(not np.isnan(result).any(), "an unknown word or a gap gives NaN. Give it zeros.")
    require(
        not result[1:3].any(),
        "an unknown word or a gap was given a category. Did a code of -1 pick the last one?",
    )
    require_close(result[[0, 3]], flags[[2, 0]], "beside a gap, the known labels' part")
    require(
        not encode(["bus", "minibus", "walker", "tra"])[1:].any(),
        'part of a word counts as a match, as in "bus" and "minibus". Compare whole labels.',
    )


@exercise("13.2", answer="threshold_for")
def _threshold_for(threshold_for: Any) -> None:
    generator = np.random.default_rng(2)
    y = generator.permutation(np.repeat([0, 1], [184, 16]))
    scores = 1 / (1 + np.exp(1 - y - generator.normal(size=200)))
    positives = scores[y == 1]
    for wanted in [0.8, 0.5, 0.33, 1.0]:
        threshold = threshold_for(y.copy(), scores.copy(), wanted)
        require_shape(threshold, (), "the threshold", "Return one number.")
        threshold = float(threshold)
        recall = np.mean(positives >= threshold)
        require(
            recall >= wanted,
            f"asked for a recall of {wanted}, your threshold finds only {recall:.2f} of the "
            "positives. Count them from the highest score down. Round their number up, and do "
            "not interpolate between scores.",
        )
        require(
            np.mean(positives > threshold + 1e-6) < wanted,
            f"a higher threshold would also reach a recall of {wanted}, with fewer false alarms. "
            "The best one is the score of one of the positives.",
        )
    y, scores = np.array([1, 1, 1, 1, 0, 0]), np.array([0.9, 0.8, 0.7, 0.6, 0.5, 0.4])
    require_close(
        threshold_for(y, scores, 0.5),
        0.8,
        "for a recall of 0.5 with positives that score 0.9, 0.8, 0.7 and 0.6, the threshold",
        "Try every positive's score. `roc_curve` skips some, unless `drop_intermediate=False`.",
    )


@exercise("13.3", answer="real_probability")
def _real_probability(real_probability: Any) -> None:
    for share in [0.2, 0.03]:
        # Bayes's rule, for evidence that is so many times likelier in a positive.
        likelier = np.array([0.1, 1.0, 3.0, 50.0])
        p = likelier / (likelier + 1)
        expected = share * likelier / (share * likelier + 1 - share)
        result = real_probability(p.copy(), share)
        require_shape(result, p.shape, "the result")
        require(
            not close(result, expected / (1 - expected)),
            "these are the corrected odds. Turn them back into probabilities.",
        )
        require(
            not close(result, 2 * share * p),
            "you scaled the probabilities, so even a certain case falls far below 1. Scale odds.",
        )
        require(
            not close(result, 1 - expected),
            "these are the probabilities of a negative. A positive's is odds / (1 + odds).",
        )
        require(
            np.all(np.asarray(result) < p),
            "the probabilities did not fall, though positives are rarer than the model was shown.",
        )
        require_close(
            result,
            expected,
            f"with a share of {share}, the result",
            "Each positive was repeated (1 - share) / share times.",
        )


@exercise("13.4", answer="hold_out")
def _hold_out(hold_out: Any) -> None:
    generator = np.random.default_rng(4)
    everyone = generator.choice(10_000, 200, replace=False)
    patients = generator.permutation(np.repeat(everyone, generator.integers(1, 9, 200)))

    def held(fraction: float, seed: int) -> np.ndarray:
        result = hold_out(patients.copy(), fraction, seed)
        require_shape(result, patients.shape, "the result", "Give one value for each row.")
        require(np.asarray(result).dtype == bool, "the result should hold True and False.")
        return np.asarray(result)

    for fraction in [0.25, 0.6]:
        rows = held(fraction, 0)
        shared = np.intersect1d(patients[rows], patients[~rows])
        require(not len(shared), f"{len(shared)} patients have rows on both sides. Draw patients.")
        count = len(np.unique(patients[rows]))
        require(
            count != round(200 * (1 - fraction)),
            "True and False have changed places. True marks the rows that are held out.",
        )
        require(
            abs(count - 200 * fraction) <= 1,
            f"you held out {count} of 200 patients, and {fraction} of them is "
            f"{200 * fraction:.0f}. Draw that many distinct patients, without replacement.",
        )
    require(np.array_equal(held(0.5, 1), held(0.5, 1)), "one seed gave two answers. Use `seed`.")
    require(
        not np.array_equal(held(0.5, 1), held(0.5, 2)),
        "every seed holds out the same patients. Draw them at random, from a generator that is "
        "made with `seed`.",
    )
    rows_held = np.mean([held(0.25, seed).mean() for seed in range(20)])
    require(
        rows_held < 0.275,
        "patients with many rows are held out more often than the others. Draw from the distinct "
        "patients, and not from the rows.",
    )
