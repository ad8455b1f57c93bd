"""For each exercise: words that its feedback must hold, and the mistake that earns them."""

GAIN = """
class Gain(keras.Layer):
    def build(self, input_shape):
        self.gain = self.add_weight({arguments})

    def call(self, inputs):
        return inputs * self.gain
"""

DROP = """
class Drop(keras.Layer):
    def __init__(self, rate, seed=None, **options):
        super().__init__(**options)
        self.rate, self.seed = rate, seed
        self.seeds = keras.random.SeedGenerator(seed)

    def call(self, inputs, training=False):
        if not training:
            return inputs
        dropped = keras.random.uniform({draw}) < self.rate
        return ops.where(dropped, 0.0, {survivors})
"""
SCALED = "inputs / (1 - self.rate)"

TOWER = """
class Tower(keras.Layer):
    def __init__(self, units, depth=2, activation="relu", **options):
        super().__init__(**options)
        self.units, self.depth, self.activation = units, depth, activation
        self.floors = {floors}

    def call(self, inputs):
        for floor in self.floors:
            inputs = floor(inputs)
        return inputs

    def get_config(self):
        return dict({config})
"""
SEPARATE = "[layers.Dense(units, activation) for _ in range(depth)]"
SHARED = "[layers.Dense(units, activation)] * depth"
BUILD_ALIKE = """
    def build(self, input_shape):
        for floor in self.floors:
            floor.build(input_shape)
"""
SIZES = "units=self.units, depth=self.depth"

CENTRE = """
class Centre(keras.Layer):
    def __init__(self, momentum, **options):
        super().__init__(**options)
        self.momentum = momentum

    def build(self, input_shape):
        self.mean = self.add_weight(input_shape[-1:], "zeros", trainable={trainable})

    def call(self, inputs, training=False):
        new = self.momentum * self.mean + (1 - self.momentum) * ops.mean(inputs, axis=0)
        {update}
        return inputs - self.mean
"""

WRONG = {
    "06.1": {
        "does not broadcast": GAIN.format(arguments="shape=(input_shape[1],), initializer='ones'"),
        "Start the gains at 1": GAIN.format(arguments="shape=(input_shape[-1],)"),
        "each entry of the last axis": GAIN.format(
            arguments="shape=input_shape[1:], initializer='ones'"
        ),
    },
    "06.2": {
        "with the same seed": DROP.format(draw="ops.shape(inputs)", survivors=SCALED),
        "Make one `SeedGenerator`": DROP.format(
            draw="ops.shape(inputs), seed=self.seed", survivors=SCALED
        ),
        "Use `ops.shape(inputs)`": DROP.format(
            draw="inputs.shape, seed=self.seeds", survivors=SCALED
        ),
        "scale the survivors": DROP.format(
            draw="ops.shape(inputs), seed=self.seeds", survivors="inputs"
        ),
        "with different seeds": DROP.format(
            draw="ops.shape(inputs), seed=self.seeds", survivors=SCALED
        ).replace("SeedGenerator(seed)", "SeedGenerator(1)"),
        "a seed of 0": DROP.format(
            draw="ops.shape(inputs), seed=self.seeds", survivors=SCALED
        ).replace("SeedGenerator(seed)", "SeedGenerator(seed if seed else None)"),
    },
    "06.3": {
        "built for the wrong width": TOWER.format(floors=SEPARATE, config=SIZES) + BUILD_ALIKE,
        "`depth` separate layers": TOWER.format(floors=SHARED, config=SIZES),
        "Is `activation` in the config": TOWER.format(
            floors=SEPARATE, config=f"super().get_config(), {SIZES}"
        ),
        "lost its name": TOWER.format(
            floors=SEPARATE, config=f"{SIZES}, activation=self.activation"
        ),
        "must hold `units`": TOWER.format(
            floors=SEPARATE, config="super().get_config(), depth=self.depth"
        ),
    },
    "06.4": {
        "the batch's own mean": CENTRE.format(
            trainable=False, update="if training: return inputs - ops.mean(inputs, axis=0)"
        ),
        "only when `training` is true": CENTRE.format(
            trainable=False, update="self.mean.assign(new)"
        ),
        "use `assign`": CENTRE.format(trainable=False, update="if training: self.mean = new"),
        "trainable=False": CENTRE.format(
            trainable=True, update="if training: self.mean.assign(new)"
        ),
        "should still subtract": CENTRE.format(
            trainable=False, update="if not training: return inputs\n        self.mean.assign(new)"
        ),
        "Use `keras.ops`": CENTRE.format(
            trainable=False, update="if training: self.mean.assign(new)"
        ).replace("ops.mean", "np.mean"),
        "batch size is unknown": CENTRE.format(
            trainable=False, update="if training: self.mean.assign(new)"
        ).replace("ops.mean(inputs, axis=0)", "ops.sum(inputs, axis=0) / inputs.shape[0]"),
    },
}

# Right answers in other styles, which must pass.
RIGHT = {
    "06.1": [
        """
class Gain(keras.Layer):
    def build(self, input_shape):
        self.gains = [self.add_weight((), "ones") for _ in range(input_shape[-1])]

    def call(self, inputs):
        return inputs * ops.stack([gain.value for gain in self.gains])
"""
    ],
}
