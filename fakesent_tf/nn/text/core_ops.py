"""tensorflow-text's two steps, ported to core TensorFlow ops so that an export loads anywhere."""

import tensorflow as tf

from fakesent_tf.nn.text import ragged, unicode_tables
from fakesent_tf.nn.text.unicode_tables import CODE_BITS, Table

LONGEST_WORD = 100  # bytes


def normalize(texts: tf.Tensor, form: str) -> tf.Tensor:
    """Valid UTF-8 [batch] with no control characters, in the form NFD, NFKC or "fold"."""
    with tf.init_scope():
        tables = unicode_tables.decompositions(form), unicode_tables.mark_ranks()
        pairs = None if form == "NFD" else unicode_tables.compositions()
    plain = tf.strings.lower(texts) if form == "fold" else texts
    rows = tf.where(~tf.strings.regex_full_match(texts, "[ -~]*"))

    def with_the_rest() -> tf.Tensor:
        # A line end starts each text, so that they can go as one and no mark crosses between two.
        joined = tf.strings.reduce_join("\n" + tf.gather_nd(texts, rows))
        codes = _decomposed(tf.strings.unicode_decode(joined, "UTF-8"), tables[0])
        codes, ranks = _ordered(codes, _lookup(tables[1], codes))
        codes = _composed(codes, ranks, pairs) if pairs else codes
        lines = tf.strings.split(_encoded(codes), "\n")[1:]
        return tf.tensor_scatter_nd_update(plain, rows, lines)

    return tf.ensure_shape(tf.cond(tf.size(rows) > 0, with_the_rest, lambda: plain), [None])


def wordpiece(words: tf.Tensor, table: tf.lookup.StaticHashTable) -> tf.RaggedTensor:
    """Words [n] to ids [n, (pieces)], longest piece first. An unknown word is the one id -1."""

    def take_a_piece(
        owners: tf.Tensor, rests: tf.Tensor, skip: tf.Tensor, found: tf.Tensor
    ) -> tuple[tf.Tensor, ...]:
        # Every start of every rest is looked up at once. After the first round they lead with ##.
        sizes = tf.ragged.range(skip + 1, tf.strings.length(rests) + 1)
        rows = ragged.owners(sizes)
        starts = tf.strings.substr(
            tf.gather(rests, rows), tf.zeros_like(sizes.values), sizes.values
        )
        longest = tf.math.segment_max(tf.where(table.lookup(starts) >= 0, sizes.values, 0), rows)
        ids = tf.cast(table.lookup(tf.strings.substr(rests, 0 * longest, longest)), tf.int32)
        left = tf.strings.length(rests) - longest
        more = (longest > 0) & (left > 0)
        rests = "##" + tf.strings.substr(rests, longest, left)
        found = tf.concat([found, tf.stack([owners, tf.where(longest > 0, ids, -1)], axis=1)], 0)
        return _where(more, owners), _where(more, rests), tf.constant(2), found

    whole, numbers = tf.cast(table.lookup(words), tf.int32), tf.range(tf.size(words))
    too_long = tf.strings.length(words) > LONGEST_WORD
    settled = too_long | (whole >= 0)
    found = _where(settled, tf.stack([numbers, tf.where(too_long, -1, whole)], axis=1))
    *_, found = tf.while_loop(
        lambda owners, *_: tf.size(owners) > 0,
        take_a_piece,
        (_where(~settled, numbers), _where(~settled, words), tf.constant(0), found),
        shape_invariants=tuple(map(tf.TensorShape, ([None], [None], [], [None, 2]))),
    )
    owners, ids = tf.unstack(found, 2, axis=1)
    failed = tf.math.unsorted_segment_min(ids, owners, tf.size(words)) < 0
    owners, ids = tf.unstack(_where((ids < 0) | ~tf.gather(failed, owners), found), 2, axis=1)
    order = tf.argsort(owners, stable=True)
    return tf.RaggedTensor.from_value_rowids(
        tf.gather(ids, order),
        tf.cast(tf.gather(owners, order), tf.int64),
        tf.size(words, tf.int64),
        validate=False,
    )


def _where(mask: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
    """As `rows[mask]`, in two ops."""
    return tf.gather_nd(rows, tf.where(mask))


def _find(table: Table, keys: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Whether each key is there, and its place if so."""
    keys = tf.cast(keys, tf.int64)
    places = tf.minimum(tf.searchsorted(table.keys, keys), tf.size(table.keys) - 1)
    return tf.gather(table.keys, places) == keys, places


def _lookup(table: Table, keys: tf.Tensor) -> tf.Tensor:
    """Each key's one value, or 0."""
    known, places = _find(table, keys)
    return tf.where(known, tf.gather(table.values, places), 0)


def _decomposed(codes: tf.Tensor, table: Table) -> tf.Tensor:
    known, places = _find(table, codes)
    starts = tf.gather(table.starts, places)
    spans = tf.ragged.range(
        starts, tf.where(known, tf.gather(table.starts, places + 1), starts + 1)
    )
    owners = ragged.owners(spans)
    new = tf.gather(table.values, tf.minimum(spans.values, tf.size(table.values) - 1))
    return tf.where(tf.gather(known, owners), new, tf.gather(codes, owners))


def _ordered(codes: tf.Tensor, ranks: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Sorts each run of marks by rank."""
    marks = tf.where(ranks > 0)
    keys = tf.cumsum(tf.cast(ranks == 0, tf.int64)) * 256 + tf.cast(ranks, tf.int64)
    sources = tf.gather(marks, tf.argsort(tf.gather_nd(keys, marks), stable=True))
    codes, ranks = (
        tf.tensor_scatter_nd_update(x, marks, tf.gather_nd(x, sources)) for x in (codes, ranks)
    )
    return codes, ranks


def _composed(codes: tf.Tensor, ranks: tf.Tensor, pairs: Table) -> tf.Tensor:
    """In each round, every base letter takes in the first character that it can."""

    def compose(codes: tf.Tensor, ranks: tf.Tensor, _: tf.Tensor) -> tuple[tf.Tensor, ...]:
        places, is_base = tf.range(tf.size(codes)), ranks == 0
        counted = tf.cumsum(tf.cast(is_base, tf.int32), exclusive=True)
        bases = tf.gather(places[is_base], tf.maximum(counted - 1, 0))  # The last one before each.
        keys = tf.cast(tf.gather(codes, bases), tf.int64) * 2**CODE_BITS + tf.cast(codes, tf.int64)
        composites, before = _lookup(pairs, keys), tf.roll(ranks, 1, axis=0)
        able = (composites > 0) & ((before == 0) | (before < ranks))
        firsts = tf.math.unsorted_segment_min(places[able], bases[able], tf.size(codes))
        taken = (tf.gather(firsts, bases) == places) & ~tf.gather(able, bases)
        codes = tf.tensor_scatter_nd_update(codes, bases[taken][:, None], composites[taken])
        return codes[~taken], ranks[~taken], tf.reduce_any(taken)

    return tf.while_loop(
        lambda codes, ranks, changed: changed,
        compose,
        (codes, ranks, True),
        shape_invariants=tuple(map(tf.TensorShape, ([None], [None], []))),
    )[0]


def _encoded(codes: tf.Tensor) -> tf.Tensor:
    splits = tf.stack([0, tf.size(codes)])
    return tf.raw_ops.UnicodeEncode(
        input_values=codes, input_splits=splits, output_encoding="UTF-8", errors="replace"
    )[0]
