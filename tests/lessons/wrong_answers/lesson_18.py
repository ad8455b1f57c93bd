"""For each exercise: words that its feedback must hold, and the mistake that earns them."""

STOP = """
class StopAtScore(FitCallback):
    def __init__(self, target):
        self.target = target

    def on_fit_task_end(self, estimator, context, {star}X=None, y=None, fitted_estimator=None):
        return {scored}.score(X, y) >= self.target
"""

KEEP_BEST = """
class KeepBest(FitCallback):
    def __init__(self, X_val, y_val, patience):
        self.data, self.patience = (X_val, y_val), patience
        self.top, self.failures = {start}, 0

    def {reset}(self, estimator, context):
        self.top, self.failures = {start}, 0

    def on_fit_task_end(self, estimator, context, *, fitted_estimator=None):
        score = fitted_estimator.score(*self.data)
        if score > self.top:
            self.best_, self.top, self.failures = fitted_estimator, score, {count}
        else:
            self.failures += 1
        return self.failures >= self.patience
"""

DESCENT = """
class Descent(CallbackSupportMixin, BaseEstimator):
    def __init__(self, rate=0.1, max_iter=50):
        self.rate, self.max_iter = rate, max_iter

    {decorator}
    def fit(self, X, y):
        root = self._init_callback_context(max_subtasks=self.max_iter)
        task = dict(estimator=self, X=X, y=y)
        root.call_on_fit_task_begin(**task)
        self.coef_ = np.zeros(X.shape[1])
        for _ in range(self.max_iter):
            step = root.subcontext()
            step.call_on_fit_task_begin(**task)
            self.coef_ -= self.rate * X.T @ (X @ self.coef_ - y) / len(X)
            if step.call_on_fit_task_end(**task, reconstruction_attributes=dict(coef_={coef})):
                {stop}
        root.call_on_fit_task_end(**task)
        return self
"""
SOUND = {"decorator": "@with_callbacks", "coef": "self.coef_.copy()", "stop": "break"}

WRONG = {
    "18.1": {
        "keyword-only": STOP.format(star="", scored="fitted_estimator"),
        "still being fitted": STOP.format(star="*, ", scored="estimator"),
        "offers no snapshot": STOP.format(star="*, ", scored="fitted_estimator"),
        "the name of a task": """
class StopAtScore(FitCallback):
    def __init__(self, target):
        self.target = target

    def on_fit_task_end(self, estimator, context, *, X=None, y=None, fitted_estimator=None):
        if context.task_name != "iteration" or fitted_estimator is None:
            return False
        return fitted_estimator.score(X, y) >= self.target
""",
        "`X` and `y` arrive only": """
class StopAtScore(FitCallback):
    def __init__(self, target):
        self.target = target

    def on_fit_task_end(self, estimator, context, X=None, y=None, *, fitted_estimator=None):
        return fitted_estimator is not None and fitted_estimator.score(X, y) >= self.target
""",
    },
    "18.2": {
        "0 is still a score": KEEP_BEST.format(start=None, reset="setup", count=0).replace(
            "if score >", "if not self.top or score >"
        ),
        "remembers an earlier fit": KEEP_BEST.format(start="-np.inf", reset="unused", count=0),
        "can be negative": KEEP_BEST.format(start=0, reset="setup", count=0),
        "back to zero": KEEP_BEST.format(start="-np.inf", reset="setup", count="self.failures"),
        "is not a failure": """
class KeepBest(FitCallback):
    def __init__(self, X_val, y_val, patience):
        self.data, self.patience = (X_val, y_val), patience

    def setup(self, estimator, context):
        self.best_, self.top, self.failures = None, -np.inf, 0

    def on_fit_task_end(self, estimator, context, *, fitted_estimator=None):
        score = -np.inf if fitted_estimator is None else fitted_estimator.score(*self.data)
        if score > self.top:
            self.best_, self.top, self.failures = fitted_estimator, score, 0
        else:
            self.failures += 1
        return self.failures >= self.patience
""",
        "offers no snapshot": """
class KeepBest(FitCallback):
    def __init__(self, X_val, y_val, patience):
        self.X, self.y, self.patience = X_val, y_val, patience

    def setup(self, estimator, context):
        self.best_, self.top, self.fails = None, -np.inf, 0

    def on_fit_task_end(self, estimator, context, *, fitted_estimator=None):
        score = fitted_estimator.score(self.X, self.y)
        if score > self.top:
            self.best_, self.top, self.fails = fitted_estimator, score, 0
        else:
            self.fails += 1
        return self.fails >= self.patience
""",
    },
    "18.3": {
        "from before its step": DESCENT.format(**SOUND | {"coef": "before"}).replace(
            "self.coef_ -=", "before = self.coef_.copy(); self.coef_ -="
        ),
        "shares the live `coef_`": DESCENT.format(**SOUND | {"coef": "self.coef_"}),
        "`teardown` never ran": DESCENT.format(**SOUND | {"decorator": ""}),
        "root task never ended": DESCENT.format(**SOUND | {"stop": "return self"}),
        "a second `fit`": """
class Descent(CallbackSupportMixin, BaseEstimator):
    def __init__(self, rate=0.1, max_iter=50):
        self.rate, self.max_iter = rate, max_iter

    @with_callbacks
    def fit(self, X, y):
        root = self._init_callback_context(max_subtasks=self.max_iter)
        task = dict(estimator=self, X=X, y=y)
        root.call_on_fit_task_begin(**task)
        if not hasattr(self, "coef_"):
            self.coef_ = np.zeros(X.shape[1])
        for _ in range(self.max_iter):
            step = root.subcontext()
            step.call_on_fit_task_begin(**task)
            self.coef_ -= self.rate * X.T @ (X @ self.coef_ - y) / len(X)
            if step.call_on_fit_task_end(
                **task, reconstruction_attributes={"coef_": self.coef_.copy()}
            ):
                break
        root.call_on_fit_task_end(**task)
        return self
""",
        'under the key "coef_"': """
class Descent(CallbackSupportMixin, BaseEstimator):
    def __init__(self, rate=0.1, max_iter=50):
        self.rate, self.max_iter = rate, max_iter

    @with_callbacks
    def fit(self, X, y):
        root = self._init_callback_context(max_subtasks=self.max_iter)
        task = dict(estimator=self, X=X, y=y)
        root.call_on_fit_task_begin(**task)
        self.coef_ = np.zeros(X.shape[1])
        for _ in range(self.max_iter):
            step = root.subcontext()
            step.call_on_fit_task_begin(**task)
            self.coef_ -= self.rate * X.T @ (X @ self.coef_ - y) / len(X)
            if step.call_on_fit_task_end(
                **task, reconstruction_attributes={"centres_": self.coef_.copy()}
            ):
                break
        root.call_on_fit_task_end(**task)
        return self
""",
        "max_subtasks": """
class Descent(CallbackSupportMixin, BaseEstimator):
    def __init__(self, rate=0.1, max_iter=50):
        self.rate, self.max_iter = rate, max_iter

    @with_callbacks
    def fit(self, X, y):
        root = self._init_callback_context()
        root.call_on_fit_task_begin(estimator=self)
        self.coef_ = np.zeros(X.shape[1])
        root.subcontext(task_name="iteration")
        return self
""",
    },
}
