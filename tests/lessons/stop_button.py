"""Runs in a lesson's kernel, and presses stop at a chosen step of a cell.

A step is a call of a compiled function, an eager gradient, or a pause to wait for another process.
Counting them finds the cells that train, and stops each at the same place on every machine.
"""

import functools
import threading
import time

import tensorflow as tf
from IPython import get_ipython
from tensorflow.python.eager.context import Context

steps, stop_at, in_cell = 0, None, False


def press_at(step):
    """Stop the next cell at this step, or never. Print how many steps the last one took."""
    global steps, stop_at
    print(steps)
    steps, stop_at = 0, step


def _count_calls(owner, name):
    original = getattr(owner, name)

    @functools.wraps(original)
    def counted(*args, **kwargs):
        global steps
        in_main_thread = threading.current_thread() is threading.main_thread()
        if in_cell and in_main_thread and tf.executing_eagerly():
            steps += 1
            if steps == stop_at:
                raise KeyboardInterrupt
        return original(*args, **kwargs)

    setattr(owner, name, tf.autograph.experimental.do_not_convert(counted))


def install():
    _count_calls(Context, "call_function")
    _count_calls(tf.GradientTape, "gradient")
    _count_calls(time, "sleep")
    # The kernel itself sleeps between cells, and would never reply if it were stopped there.
    get_ipython().events.register("pre_run_cell", lambda _: globals().update(in_cell=True))
    get_ipython().events.register("post_run_cell", lambda _: globals().update(in_cell=False))
