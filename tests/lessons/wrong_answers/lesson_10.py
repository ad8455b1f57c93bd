"""For each exercise: words that its feedback must hold, and the mistake that earns them."""

COUNT = """
def count_lambdas(path):
    text = zipfile.ZipFile(path).read("config.json").decode()
    return {}
"""
TOP_LEVEL = "sum(item['class_name'] == 'Lambda' for item in json.loads(text)['config']['layers'])"

BOTTLENECK = """
class Bottleneck(keras.Layer):
    def __init__(self, units, **kwargs):
        super().__init__(**kwargs)
        self.units = units

    def build(self, shape):
        self.narrow = keras.layers.Dense(self.units, "relu")
        self.widen = keras.layers.Dense(shape[-1])
        {build}

    def call(self, inputs):
        return inputs + self.widen(self.narrow(inputs))

    def get_config(self):
        return {config}
"""
BUILD = "self.narrow.build(shape); self.widen.build({})"
CONFIG = "{**super().get_config(), 'units': self.units}"

TRAIN_UNTIL = """
def train_until(epochs, path, new_model, batches):
    model = {model}
    done = {done}
    {extra}
    model.fit(batches, initial_epoch=done, epochs=epochs, shuffle=False, verbose=0)
    model.save(path)
    return model
"""
LOAD = "keras.models.load_model(path) if path.exists() else new_model()"
DONE = "int(model.optimizer.iterations) // len(batches)"
COMPILE = "model.compile(keras.optimizers.Adam(0.1), 'mse')"

SOUND_BOTTLENECK = BOTTLENECK.format(build=BUILD.format("(None, self.units)"), config=CONFIG)

WRONG = {
    "10.1": {
        "tried to load the model": """
def count_lambdas(path):
    layers = keras.models.load_model(path).layers
    return sum(isinstance(layer, keras.layers.Lambda) for layer in layers)
""",
        "only named": COUNT.format("""text.count('"Lambda"')"""),
        "models inside the model": COUNT.format(TOP_LEVEL),
        "A functional model": """
def count_lambdas(path):
    def count(layer):
        if layer["class_name"] == "Sequential":
            return sum(map(count, layer["config"]["layers"]))
        return layer["class_name"] == "Lambda"

    return count(json.loads(zipfile.ZipFile(path).read("config.json")))
""",
    },
    "10.2": {
        "0 of its 4 variables": BOTTLENECK.format(build="", config=CONFIG),
        "shape of its own input": BOTTLENECK.format(build=BUILD.format("shape"), config=CONFIG),
        "leaves out `units`": BOTTLENECK.format(
            build=BUILD.format("(None, self.units)"), config="{'name': self.name}"
        ),
        "as wide as the input": SOUND_BOTTLENECK.replace("Dense(shape[-1])", "Dense(self.units)"),
        "nor the sum": SOUND_BOTTLENECK.replace(
            "return inputs + self.widen(self.narrow(inputs))",
            "return keras.ops.relu(inputs + self.widen(self.narrow(inputs)))",
        ),
    },
    "10.3": {
        "training stopped at 2": TRAIN_UNTIL.format(
            model=LOAD, done="int(model.optimizer.iterations)", extra=""
        ),
        "the model had 4": TRAIN_UNTIL.format(model=LOAD, done=0, extra=""),
        "Compiling again": TRAIN_UNTIL.format(model=LOAD, done=DONE, extra=COMPILE),
        "carry on from it": TRAIN_UNTIL.format(model="new_model()", done=0, extra=""),
        "the number to stop at": TRAIN_UNTIL.format(model=LOAD, done=DONE, extra="epochs -= done"),
        "only the one file": TRAIN_UNTIL.format(
            model=LOAD,
            done="int(note.read_text()) if (note := path.with_suffix('.txt')).exists() else 0",
            extra="note.write_text(str(epochs))",
        ),
    },
}
