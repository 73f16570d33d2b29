"""The user's own questions with their answers, from --pairs or --judged."""

import numbers
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from fakesent_tf.core.errors import InputError, SettingsError
from fakesent_tf.core.files import PathLike
from fakesent_tf.core.messages import say, warn
from fakesent_tf.core.read_options import ReadOptions
from fakesent_tf.tables import beir
from fakesent_tf.tables.records import Joined, Table, read_table, suffix_format
from fakesent_tf.tables.sentences import tidy

_QUESTION_NAMES = "query", "question", "anchor", "questiontext", "querytext"
_ID_NAMES = "docid", "documentid", "corpusid", "answerid", "pid", "path", "file"
_ANSWER_NAMES = "answer", "document", "passage", "positive", "response", "answertext", "text"
_GRADE_NAMES = "score", "relevance", "relevant", "grade", "label"
_NO_ANSWER = re.compile(r"0+([.,]0*)?|-[\d.,]+|false|no", re.I)
_LIKE_AN_ID = re.compile(r"[!-~]+|.*\.(md|markdown|te?xt)(\.\w+)?", re.I)


class Pair(NamedTuple):
    question: str
    answer: str  # A text, or the id of a document.


class Questions(NamedTuple):
    name: str  # Of their source, for messages.
    pairs: list[Pair]
    by_id: bool  # Whether the source says that the answers are ids.

    def ids(self, known: Collection[str], example: str | None) -> set[str]:
        """The answers that are ids. `known` has those that name a document, as `example` does."""
        answers = list(dict.fromkeys(pair.answer for pair in self.pairs))
        unknown = [answer for answer in answers if answer not in known]
        are_ids = self.by_id or all(map(_LIKE_AN_ID.fullmatch, unknown))
        if unknown and are_ids:
            theirs = f"Its ids are like {example!r:.80}" if example else "It has no documents"
            raise InputError(
                f"{self.name}: {len(unknown):,} of the {len(answers):,} ids, such as "
                f"{unknown[0]!r:.80}, name no document of the corpus. {theirs}. Mend or remove "
                "those pairs, name the corpus's --id_column, or give the answers as texts."
            )
        # Among texts, a number is more likely an answer than the number of a row.
        return {id for id in known if are_ids or not id.isdecimal()}


def read_questions(path: PathLike) -> Questions:
    """A table of questions and answers, BEIR's judgements, or BEIR's folder."""
    source = Path(path).expanduser()
    if source.is_dir():
        if not (judged := beir.read_split(source, "train")):
            raise InputError(
                f"{source} has no qrels/train.tsv. Give --pairs a table of questions and answers, "
                "or a file of judgements."
            )
        return _of_judgements(f"{source / beir.QRELS}/train", judged)
    # The names of the text columns show which line is the header.
    format = "csv" if suffix_format(source.name) == "text" else "auto"  # Pairs need columns.
    table = read_table(source, ReadOptions(format, text_column=",".join(_QUESTION_NAMES)))
    if table.named(("queryid", "qid")) and not table.named(_QUESTION_NAMES):
        if source.name.lower().startswith("test."):
            warn(f"{table.name} is for testing. What learns from it can't be scored on it.")
        return _of_judgements(table.name, beir.read_judged(_queries_beside(source), source))
    questions, answers = _columns(table)
    say(f"Reading {table.name}: {table.description}, questions in {questions!r}, and {answers!r}")
    by_id = answers == table.named((*_ID_NAMES, "id", "_id"))
    return _checked(table.name, _table_pairs(table, questions, answers), by_id)


def questions_of(pairs: Any) -> Questions:
    """Python's `pairs=`. A whole number is an id."""
    found, by_id = [], True
    for place, pair in enumerate(pairs if isinstance(pairs, Iterable) else [pairs]):
        is_row = isinstance(pair, Iterable) and not isinstance(pair, str | dict)
        parts = list(pair) if is_row else []
        if not (
            len(parts) == 2
            and isinstance(parts[0], str)
            and isinstance(parts[1], str | numbers.Integral)
        ):
            raise SettingsError(
                "pairs= takes a file's name, or (query, document) pairs, where a document is a "
                f"text or an id. But pairs[{place}] is {pair!r:.100}."
            )
        found.append(Pair(parts[0], str(parts[1])))
        by_id &= not isinstance(parts[1], str)
    return _checked("pairs=", found, by_id)


def _columns(table: Table) -> tuple[str, str]:
    """Those of the questions and of the answers: by name. Of two columns, one names the other."""
    questions = table.named(_QUESTION_NAMES)
    answers = table.named((*_ID_NAMES, *_ANSWER_NAMES, "id", "_id"))
    others = [name for name in table.columns if name not in (questions, answers)]
    if len(table.columns) == 2 and (questions or answers):
        return questions or others[0], answers or others[0]
    # Beside a column that may hold the answers, `id` may well be the question's own.
    is_unclear = answers == table.named(("id", "_id")) and any(
        name != table.named(_GRADE_NAMES) for name in others
    )
    if questions and answers and not is_unclear:
        return questions, answers
    found = f"the columns {', '.join(table.columns[:30])}" if table.sample else "no rows"
    raise InputError(
        f"{table.name} has {found}. It needs a header that names a column question, and "
        "another document_id for ids. For --pairs, that may be answer, for texts."
    )


def _table_pairs(table: Table, questions: str, answers: str) -> Iterator[Pair]:
    others = [name for name in table.columns if name not in (questions, answers)]
    grades = table._replace(columns=others).named(_GRADE_NAMES)
    wrong = 0
    for _, row in table.rows:
        if grades and _NO_ANSWER.fullmatch(row.get(grades, "").strip()):
            wrong += 1
        elif "".join(row.values()).strip():
            cell = table.cell(row, answers)
            for answer in cell.items if isinstance(cell, Joined) and cell.items else [cell]:
                yield Pair(table.cell(row, questions), answer)
    if wrong:
        say(f"Left out {wrong:,} row(s) that {grades!r} marks as no answer.")


def _queries_beside(judgements: Path) -> Path:
    folder = judgements.absolute().parent
    for place in folder, folder.parent:
        if found := sorted(place.glob(f"{beir.QUERIES}.*")):
            return found[0]
    raise InputError(
        f"{judgements} has the ids of queries, but not their texts. Put queries.jsonl beside it or "
        "in the folder above, or give it a column named question."
    )


def _of_judgements(name: str, judged: list[beir.Judged]) -> Questions:
    pairs = (Pair(one.text, id) for one in judged for id, grade in one.grades.items() if grade > 0)
    return _checked(name, pairs, by_id=True)


def _checked(name: str, pairs: Iterable[Pair], by_id: bool) -> Questions:
    given = [Pair(tidy(question), answer.strip()) for question, answer in pairs]
    whole = list(filter(all, given))
    if not whole:
        raise InputError(f"{name} has no question with an answer. Add some, or leave it out.")
    if len(whole) < len(given):
        warn(f"{name}: left out {len(given) - len(whole):,} pair(s) with no question or no answer.")
    return Questions(name, list(dict.fromkeys(whole)), by_id)
