"""For each exercise: words that its feedback must hold, and the mistake that earns them."""

WINDOW = """
def window_mask(ids, window):
    places = np.arange(ids.shape[1])
    behind = places[:, None] - places[None, :]
    return {}
"""
POOL = """
def attention_pool(vectors, query, real):
    products = ops.sum(vectors * query, axis=-1)
    scores, ones = products / vectors.shape[-1] ** 0.5, ops.cast(real, "float32")
    return ops.sum(({})[:, :, None] * vectors, axis=1)
"""
TOP_K = """
def top_k(logits, k, temperature):
    kept = logits >= np.sort(logits, axis=1)[:, -k, None]
    return {}
"""
READER = """
rows = datasets.definitions().iloc[{rows}]
texts = rows["definition"].tolist()
vectorizer = layers.TextVectorization(max_tokens={words}, output_mode="multi_hot")
vectorizer.adapt(texts)
output = layers.Dense(10)
small_reader = keras.Sequential([keras.Input((), dtype="string"), vectorizer, output])
"""
TRAINED = """
linear = LinearSVC(random_state=0).fit(vectorizer(texts).numpy(), rows["category"])
output.set_weights([linear.coef_.T, linear.intercept_])
"""

WRONG = {
    "23.1": {
        "a later key": WINDOW.format("(abs(behind) < window) & (ids != 0)[:, None, :]"),
        "counts as one": WINDOW.format("(behind >= 0) & (behind <= window) & (ids != 0)[:, None]"),
        "Mask the keys": WINDOW.format("(behind >= 0) & (behind < window) & (ids != 0)[..., None]"),
    },
    "23.2": {
        "padding gets attention": POOL.format("ops.softmax(scores)"),
        "zero still gets a weight": POOL.format("ops.softmax(scores * ones)"),
        "not after": POOL.format("ops.softmax(scores) * ones"),
        "not scaled": POOL.format("ops.softmax(ops.where(real, products, -1e9))"),
        "`d` itself": POOL.format("ops.softmax(ops.where(real, products / len(query), -1e9))"),
        "the number of tokens": POOL.replace("shape[-1]", "shape[1]").format(
            "ops.softmax(ops.where(real, scores, -1e9))"
        ),
        "Check each step": POOL.format("ops.softmax(products)"),
    },
    "23.3": {
        "a logit of zero": TOP_K.format("tf.nn.softmax(logits * kept / temperature)"),
        "do not add up to 1": TOP_K.format("tf.nn.softmax(logits / temperature).numpy() * kept"),
        "Divide the logits": TOP_K.format(
            "tf.nn.softmax(np.where(kept, logits * temperature, -np.inf))"
        ),
    },
    "23.4": {
        "takes raw strings": """
small_reader = keras.Sequential([keras.Input((20,), dtype="int32"), layers.Dense(10)])
""",
        "the limit is 60,000": READER.format(rows=":5000", words=7000),
        "little better than guessing": READER.format(rows=":500", words=500),
        "short of bronze": READER.format(rows=":500", words=500) + TRAINED,
        "too good": READER.format(rows="-2000:", words=3000) + TRAINED,
    },
}
