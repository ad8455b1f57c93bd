"""The loops that `fit` and `predict` can choose, as their log names them."""

PYTHON = "one call a step"
GRAPH = "a loop in a graph"
XLA = "a loop compiled by XLA"
KERAS = "Keras"
EAGER = "eager calls"

#: As `expected_fits`, this makes any job long enough for the fastest loop that is safe.
MANY_FITS = 10**6
