"""Documents with judged queries, as a task of search. Internal."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from fakesent_tf.core.errors import InputError
from fakesent_tf.core.messages import say, warn
from fakesent_tf.core.read_options import ReadOptions
from fakesent_tf.search.documents import Document, table_documents
from fakesent_tf.tables import beir
from fakesent_tf.tables.beir import Judged
from fakesent_tf.tables.records import read_table

_DEV_QUERIES = 1_000  # Enough to choose a few settings by.


@dataclass(frozen=True)
class Collection:
    documents: list[Document]  # None is blank.
    dev: list[Judged]  # May be empty.
    test: list[Judged]

    @property
    def texts(self) -> list[str]:
        """Each document whole, after its title, as BEIR joins them."""
        return [f"{each.title} {each.text}".strip() for each in self.documents]


def read_collection(folder: Path, encoding: str) -> Collection:
    options = ReadOptions(encoding=encoding)
    if not (test := beir.read_split(folder, "test", options)):
        raise InputError(
            f"{folder} has no qrels/test.tsv, whose queries are the ones to score. To score "
            "another split, give its file that name."
        )
    dev = beir.read_split(folder, "dev", options)
    table = read_table(beir.corpus_file(folder), options)
    documents = [each for each in table_documents(table, report=True) if not each.is_blank]
    ids = Counter(str(document.id) for document in documents)
    if repeated := [name for name, count in ids.items() if count > 1]:
        raise InputError(f"{table.name} has the id {repeated[0]!r:.80} twice. Give each its own.")
    say(f"{folder}: {len(ids):,} documents, {len(test):,} test and {len(dev):,} dev queries")
    for split, queries in {"test": test, "dev": dev}.items():
        if queries:
            _check_answers(f"{folder}, {split}", queries, set(ids))
    if itself := sum(query.id in ids and not query.without_itself([query.id]) for query in test):
        say(f"{folder}: {itself:,} queries have a document's id, so as in BEIR they skip it.")
    scored = {query.id for query in test}
    if shared := sum(query.id in scored for query in dev):
        warn(f"{folder}: {shared:,} dev queries are test queries too, so they choose nothing.")
    dev = [query for query in dev if query.id not in scored]
    return Collection(documents, dev[:: 1 + len(dev) // (_DEV_QUERIES + 1)], test)


def _check_answers(name: str, queries: list[Judged], ids: set[str]) -> None:
    answers = [[each for each, grade in query.grades.items() if grade > 0] for query in queries]
    if not (count := sum(map(len, answers))):
        raise InputError(f"{name}: no document is relevant. Give those that are a score above 0.")
    if missing := [each for some in answers for each in some if each not in ids]:
        message = (
            f"{name}: {len(missing):,} of the {count:,} relevant documents, such as "
            f"{missing[0]!r:.80}, are blank or not in the corpus."
        )
        if len(missing) > count / 2:
            raise InputError(f"{message} Spell the ids in the judgements as the corpus does.")
        warn(f"{message} They count as not found.")
    if unanswered := answers.count([]):
        warn(f"{name}: {unanswered:,} queries have no relevant document, and so score 0.")
