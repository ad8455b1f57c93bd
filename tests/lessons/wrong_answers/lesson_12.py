"""For each exercise: words that its feedback must hold, and the mistake that earns them."""

PAD = """
def pad_to_square(picture):
    gaps = max(picture.shape[:2]) - np.array(picture.shape[:2])
    return np.pad(picture, [{margins} for gap in gaps] + [(0, 0)], constant_values={fill})
"""
CONFUSIONS = """
def confusions(model, dataset, classes):
    matrix = np.zeros((classes, classes), dtype=int)
    for inputs, labels in dataset:
        predicted = np.argmax(model(inputs, training=False), axis=1)
        {}
    return matrix
"""
MIRROR = """
def mirror_some(pictures):
    return tf.where(tf.random.uniform({shape}) < 0.5, tf.reverse(pictures, [{axis}]), pictures)
"""
TWINS = """
def find_twins(paths):
    groups = {{}}
    for path in paths:
        try:
            with Image.open(path) as image:
                picture = {picture}.convert("RGB")
        except OSError:
            continue
        groups.setdefault({key}, []).append(path)
    return [group for group in groups.values() if len(group) > 1]
"""
UPRIGHT = "ImageOps.exif_transpose(image)"

WRONG = {
    "12.1": {
        "not white": PAD.format(margins="(gap // 2, gap - gap // 2)", fill=0),
        "not in the middle": PAD.format(margins="(0, gap)", fill=255),
        "even an odd one": PAD.format(margins="(gap // 2, gap // 2)", fill=255),
        "whichever side is shorter": """
def pad_to_square(picture):
    gap = max(picture.shape[1] - picture.shape[0], 0)
    return np.pad(picture, [(gap // 2, gap - gap // 2), (0, 0), (0, 0)], constant_values=255)
""",
    },
    "12.2": {
        "augmentation stays on": CONFUSIONS.format(
            "np.add.at(matrix, (labels.numpy(), predicted), 1)"
        ).replace(", training=False", ""),
        "take both from one pass": """
def confusions(model, dataset, classes):
    predicted = model.predict(dataset, verbose=0).argmax(axis=1)
    labels = np.concatenate([labels for _, labels in dataset])
    return confusion_matrix(labels, predicted, labels=range(classes))
""",
        "transposed": CONFUSIONS.format("np.add.at(matrix, (predicted, labels.numpy()), 1)"),
        "repeated pair": CONFUSIONS.format("matrix[labels.numpy(), predicted] += 1"),
        "training=False": """
def confusions(model, dataset, classes):
    pairs = [(y, np.argmax(model(x, training=True), axis=1)) for x, y in dataset]
    actual, predicted = map(np.concatenate, zip(*pairs))
    return confusion_matrix(actual, predicted, labels=range(classes))
""",
    },
    "12.3": {
        "treated alike": MIRROR.format(shape="[]", axis=2),
        "do not broadcast": MIRROR.format(shape="[tf.shape(pictures)[0]]", axis=2),
        "upside down": MIRROR.format(shape="[tf.shape(pictures)[0], 1, 1, 1]", axis=1),
        "not inside `map`": MIRROR.format(shape="[pictures.shape[0], 1, 1, 1]", axis=2),
        "NumPy tosses only once": """
def mirror_some(pictures):
    return tf.map_fn(lambda p: p[:, ::-1] if np.random.rand() < 0.5 else p, pictures)
""",
        "about half should be": """
def mirror_some(pictures):
    heads = tf.random.normal([tf.shape(pictures)[0], 1, 1, 1]) < 0.5
    return tf.where(heads, pictures[:, :, ::-1], pictures)
""",
    },
    "12.4": {
        "differ in one pixel": TWINS.format(
            picture=UPRIGHT, key="(picture.size, ImageOps.fit(picture, (64, 64)).tobytes())"
        ),
        "not the files' bytes": TWINS.format(picture=UPRIGHT, key="path.read_bytes()"),
        "EXIF": TWINS.format(picture="image", key="(picture.size, picture.tobytes())"),
        "a single group": TWINS.format(
            picture=UPRIGHT, key="(picture.size, picture.tobytes())"
        ).replace(
            "group for group in groups.values() if len(group) > 1",
            "[a, b] for group in groups.values() for a in group for b in group if a < b",
        ),
        "sizes too": TWINS.format(picture=UPRIGHT, key="picture.tobytes()"),
        "Compare them in RGB": """
def find_twins(paths):
    groups = {}
    for path in paths:
        try:
            picture = ImageOps.exif_transpose(Image.open(path)).convert("L")
        except OSError:
            continue
        groups.setdefault((picture.size, picture.tobytes()), []).append(path)
    return [group for group in groups.values() if len(group) > 1]
""",
    },
}
