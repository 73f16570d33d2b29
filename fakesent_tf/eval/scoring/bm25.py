"""BM25 with Lucene's formula. An index's own has fixed parameters, and a baseline is tuned."""

from collections.abc import Callable

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer

from fakesent_tf.search.terms import Analyzer, guess_language

# Pairs of k1 and b. The usual pair is first, so it wins a tie.
PARAMETERS = [(k1, b) for k1 in (1.2, 0.6, 0.9, 1.5, 2.0) for b in (0.75, 0.4, 0.9)]
_SAMPLE = 100  # Documents, from which the language is guessed.


class Bm25:
    """Over whole documents, with the stems and stop words that an index uses."""

    def __init__(self, documents: list[str]) -> None:
        analyzer = Analyzer(guess_language(documents[:: 1 + len(documents) // _SAMPLE]))
        vectorizer = CountVectorizer(analyzer=analyzer.terms, dtype=np.float32)
        counts = vectorizer.fit_transform(documents)
        self._of_queries = vectorizer.set_params(analyzer=analyzer.query_terms).transform
        lengths = np.asarray(counts.sum(axis=1)).ravel()
        self._lengths = lengths / lengths.mean()
        self._counts = counts.T.tocsr()  # [terms, documents]

    def scorer(self, k1: float, b: float) -> Callable[[list[str]], np.ndarray]:
        """A function from queries to scores [queries, documents], 0 where no term is shared."""
        weights = self._counts.copy()
        frequencies = np.diff(weights.indptr)
        idf = np.log1p((len(self._lengths) - frequencies + 0.5) / (frequencies + 0.5))
        saturation = weights.data + k1 * (1 - b + b * self._lengths[weights.indices])
        weights.data *= np.repeat(idf, frequencies) / saturation
        return lambda queries: (self._of_queries(queries) @ weights).toarray()
