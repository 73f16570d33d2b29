"""The name of each thing that is stored, spelled once. Released files depend on them."""

# In a run folder.
RECORD = "config.json"
MODEL = "model.keras"
METRICS = "metrics.json"
HELDOUT = "heldout.txt"
LOCK = ".lock"
ANSWERS = "answers-*.jsonl"  # A teacher function's answers cost money, so they are never deleted.
EXPORTS, LIGHT = "export", "light"
EVALUATION, RESULTS, REPORT = "eval", "results.json", "report.html"
CHECKPOINTS, CHECKPOINT = "checkpoints", "step-*.npz"
LOGS, LOG = "logs", "events.out.tfevents.*"

PREPARED = "prepared"
INDEX = "index.json"
INITIAL_MODEL = "initial.keras"
SPELLINGS = "spellings.npz"
SHARD, TEXTS = "*.shard", "*.texts"
COLUMN_INDEX, COLUMN = "columns.json", "*.column"
BASELINES = "rivals.json"
TUNING = "tuning"  # It holds the work of fine-tuning a classifier's teacher.
EXAMPLES = "examples"  # It holds what a classifier's student trains on.
PAIRS = "pairs.json"
_OF_TOKEN_ROWS = INDEX, COLUMN_INDEX, SHARD, COLUMN, SPELLINGS
_OF_TUNING = *_OF_TOKEN_ROWS, f"{CHECKPOINTS}/{CHECKPOINT}", f"{LOGS}/{LOG}"
ONLY_FOR_PREPARING = (
    *("training-*.texts", "tokens-*.column", f"{EXAMPLES}/fakes-*.column"),
    *(f"{TUNING}/{name}" for name in _OF_TUNING),
)

# In an export.
SAVED_MODEL = "saved_model.pb"
WARMUP = "assets.extra/tf_serving_warmup_requests"
MODEL_CARD = "README.md"
ARCHIVE = "*.tar.gz"
LIGHT_GRAPH, LIGHT_CONFIG, LIGHT_FINDINGS = "model.onnx", "config.json", "findings.json"

# In a search index. Its record names the one folder of data that is current.
SEARCH_RECORD, SEARCH_DATA = "search-index.json", "data-*"
SEARCH_MARK = ".fakesent-index-data"
SEARCH_MODEL, SEARCH_PRETRAINED = "model", "pretrained.json"
SEARCH_KEYWORDS, SEARCH_WORDS = "keywords", "words"
SEARCH_TEXTS, SEARCH_SECTIONS = "texts.sqlite", "sections.npy"
SEARCH_VECTORS, SEARCH_SIGNS = "vectors.npy", "signs.npy"

# All that training writes, but for its record and its exports. The metrics, which mark a run as
# finished, go first.
TRAINED = (
    METRICS,
    MODEL,
    HELDOUT,
    f"{CHECKPOINTS}/{CHECKPOINT}",
    f"{LOGS}/{LOG}",
    *(f"{PREPARED}/{name}" for name in (*_OF_TOKEN_ROWS, TEXTS, PAIRS, BASELINES, INITIAL_MODEL)),
    *(f"{PREPARED}/{EXAMPLES}/{name}" for name in _OF_TOKEN_ROWS),
    *(f"{PREPARED}/{TUNING}/{name}" for name in _OF_TUNING),
)


def named(pattern: str, stem: object) -> str:
    return pattern.replace("*", str(stem))
