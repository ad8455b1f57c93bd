"""The loops that `fit` and `predict` can choose, as their log names them."""

from course_utils.training.graphs import Loop

PYTHON, GRAPH, XLA = (loop.value for loop in Loop)
KERAS = "Keras"
