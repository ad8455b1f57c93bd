"""For each exercise: words that its feedback must hold, and the mistake that earns them."""

SCORER = """
def weakest_head(estimator, X, y):
    right = estimator.predict(X) == np.asarray(y)
    return {}
"""

WEIGHTS = """
def mae_weights(y):
    return ({}).to_dict()
"""

GAPS = """
class WithGaps(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.means_ = np.{mean}(X, axis=0)
        return self

    def transform(self, X):
        missing = np.isnan(X)
        {fill}
        return {{"values": X, "missing": missing}}
"""

DIGITS = """
class TwoDigits(TransformerMixin, BaseEstimator):
    def fit(self, y):
        return self

    def transform(self, y):
        return {{"tens": y // 10, "ones": y % 10}}

    def inverse_transform(self, outputs, return_proba=False):
        tens, ones = outputs["tens"], outputs["ones"]
        chances = ({}).reshape(-1, 100)
        return chances if return_proba else chances.argmax(axis=1)
"""

WRONG = {
    "16.1": {
        "every answer right": SCORER.format("right.min(axis=1).mean()"),
        "the worst row": SCORER.format("right.mean(axis=1).min()"),
        "Score them all": """
def weakest_head(estimator, X, y):
    right = estimator.predict(X) == np.asarray(y)
    return min(right[:, 0].mean(), right[:, -1].mean())
""",
    },
    "16.2": {
        "each column separately": WEIGHTS.format("1 / (y - np.median(y)).abs().mean()"),
        "suits the squared error": WEIGHTS.format("1 / y.var()"),
        "you took the mean": WEIGHTS.format("1 / (y - y.mean()).abs().mean()"),
        "mean of the absolute differences": WEIGHTS.format("1 / y.std()"),
        "larger still": WEIGHTS.format("(y - y.median()).abs().mean()"),
    },
    "16.3": {
        "Learn the means in `fit`": GAPS.format(
            mean="nanmean", fill="X = np.where(missing, np.nanmean(X, axis=0), X)"
        ),
        "still holds NaN": GAPS.format(mean="mean", fill="X = np.where(missing, self.means_, X)"),
        "one mean for each column": GAPS.format(
            mean="nanmean", fill="X = np.where(missing, self.means_, X)"
        ).replace(", axis=0", ""),
        "Fill a copy": GAPS.format(mean="nanmean", fill="X[:] = np.where(missing, self.means_, X)"),
        "wrong way round": """
class WithGaps(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.m_ = np.nanmean(X, 0)
        return self

    def transform(self, X):
        return {"values": np.where(np.isnan(X), self.m_, X), "missing": 1 - np.isnan(X)}
""",
    },
    "16.4": {
        "the probability of 24": DIGITS.format("ones[:, :, None] * tens[:, None, :]"),
        "not a one-hot row": DIGITS.format("tens[:, :, None] * ones[:, None, :]").replace(
            "y // 10", "np.eye(10)[y // 10]"
        ),
        "does not sum to 1": DIGITS.format("tens[:, :, None] + ones[:, None, :]"),
        "Keep the array flat": """
class TwoDigits(TransformerMixin, BaseEstimator):
    def fit(self, y):
        return self

    def transform(self, y):
        return {"tens": y[:, None] // 10, "ones": y[:, None] % 10}

    def inverse_transform(self, outputs, return_proba=False):
        joint = np.einsum("ni,nj->nij", outputs["tens"], outputs["ones"]).reshape(-1, 100)
        return joint if return_proba else joint.argmax(1)
""",
    },
}
