"""For each exercise: words that its feedback must hold, and the mistake that earns them."""

FILL_GAPS = """
def fill_gaps(values, period):
    filled = {start}
    for position in range(period, len(values)):
        if np.isnan(filled[position]):
            filled[position] = {source}[position - period]
    return filled
"""
BACKTEST = """
def backtest(values, forecaster, first, ahead):
    errors = np.array([
        forecaster(values[:{end}]) - values[origin : origin + ahead]
        for origin in range(first, len(values) - ahead + {spare}, ahead)
    ])
    return {result}
"""
CAUSAL = """
def build_causal():
    stack = [layers.Conv1D({}, 4, dilation_rate=rate, padding="{}") for rate in {}]
    return keras.Sequential([keras.Input((None, 1)), *stack, layers.Dense(1)])
"""
FORECAST = """
def forecast(week, tomorrow):
    return {}
"""

WRONG = {
    "25.1": {
        "Work on a copy": FILL_GAPS.format(start="values", source="filled"),
        "which is the future": """
def fill_gaps(values, period):
    return pd.Series(values).interpolate().to_numpy()
""",
        "A negative index": FILL_GAPS.replace("(period, ", "(").format(
            start="values.copy()", source="filled"
        ),
        "Leave it NaN": """
def fill_gaps(values, period):
    return pd.Series(values).ffill().to_numpy()
""",
        "source is still NaN": FILL_GAPS.format(
            start="values.copy()", source="np.nan_to_num(filled)"
        ),
        "left the second one empty": FILL_GAPS.format(start="values.copy()", source="values"),
    },
    "25.2": {
        "last origin is missing": BACKTEST.format(
            end="origin", spare=0, result="np.abs(errors).mean(axis=0)"
        ),
        "and no more": BACKTEST.format(
            end="origin + 1", spare=1, result="np.abs(errors).mean(axis=0)"
        ),
        "not the horizons": BACKTEST.format(
            end="origin", spare=1, result="np.abs(errors).mean(axis=1)"
        ),
        "have cancelled": BACKTEST.format(end="origin", spare=1, result="errors.mean(axis=0)"),
    },
    "25.3": {
        "may have 300": CAUSAL.format(16, "causal", [1, 4, 16, 64]),
        "longer than 8": CAUSAL.replace(", 4, ", ", 200, ").format(1, "causal", [1]),
        "later steps": CAUSAL.format(4, "same", [1, 4, 16, 64]),
        "only 64 steps": CAUSAL.format(4, "causal", [1, 4, 16]),
        "recurrent layer": """
def build_causal():
    return keras.Sequential([keras.Input((None, 1)), layers.LSTM(1, return_sequences=True)])
""",
        "skips": CAUSAL.format(4, "causal", [1, 8, 64]),
    },
    "25.4": {
        "combine several": FORECAST.format('week["rentals"].to_numpy()[:24]'),
        "should have (24,)": FORECAST.format('week["rentals"].mean()'),
        "NaN": FORECAST.format('week["rentals"].shift(168)[-24:]'),
        "not known at midnight": FORECAST.format('tomorrow["casual"] + tomorrow["registered"]'),
        "too good": """
year = datasets.bike_rentals().set_index("time")


def columns(rows):
    return np.column_stack([rows.index.hour, rows.index.day_of_year, rows["working_day"]])


model = HistGradientBoostingRegressor(early_stopping=False)
model.fit(columns(year.loc["2011-12"]), year.loc["2011-12", "rentals"])
"""
        + FORECAST.format("model.predict(columns(tomorrow))"),
    },
}

RIGHT = {
    "25.2": [
        """
def backtest(values, forecaster, first, ahead):
    origins = range(first, len(values) - ahead + 1, ahead)
    errors = [forecaster(values[:at]) - values[at : at + ahead] for at in reversed(origins)]
    return np.abs(errors).mean(axis=0)
""",
    ],
    "25.3": [
        # The gradient of the 200th step back is under 1e-20 of the largest.
        """
def build_causal():
    stack = [layers.Conv1D(1, 8, padding="causal") for _ in range(29)]
    return keras.Sequential([keras.Input((None, 1)), *stack])
""",
    ],
    "25.4": [
        """
def forecast(week, tomorrow):
    similar = week[week["working_day"] == tomorrow["working_day"].iloc[0]]
    usual = similar.groupby(similar.index.hour)["rentals"].median().to_numpy()
    wet = tomorrow["weather"].str.contains("rain").to_numpy(float)
    return tf.constant(usual * (1 - wet / 2))[:, None]
""",
    ],
}
