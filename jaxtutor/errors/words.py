"""Match a question in plain words against the text of the catalogue."""

import math
import re
from collections import Counter
from functools import cache
from typing import Any

from Stemmer import Stemmer

from jaxtutor.errors.catalogue import Entry, entries
from jaxtutor.errors.rules import RULES, rewrite

WORDS = RULES["words"]
STEMMER = Stemmer("porter")  # Its rules never change, so the page's copy gives the same stems.
PLACES = ("jax", "nearer", "near", "beside", "elsewhere")


@cache
def _stem(word: str) -> str:
    return str(STEMMER.stemWord(rewrite(word, WORDS["spelling"])))


def _words(text: str) -> list[str]:
    return re.findall(r"[a-z0-9]+", text.lower())


@cache
def _meanings() -> dict[str, str]:
    """From up to three stems to the stem that stands for them."""
    groups = (line.split(", ") for line in WORDS["synonyms"].splitlines())
    return {" ".join(map(_stem, _words(t))): _stem(group[0]) for group in groups for t in group}


@cache
def _openers() -> frozenset[str]:
    return frozenset(phrase.split()[0] for phrase in _meanings() if " " in phrase)


@cache
def _ignored() -> frozenset[str]:
    return frozenset(WORDS["ignore"].split())


def _spell_out(text: str) -> str:
    return rewrite(text.lower(), WORDS["notation"])


def _terms(words: list[str]) -> list[str]:
    """The stems that carry meaning, in order, with synonyms merged."""
    stems = list(map(_stem, words))
    meanings, openers, ignored = _meanings(), _openers(), _ignored()
    found, resume = [], 0
    for at, stem in enumerate(stems):
        if at < resume:
            continue
        for end in (at + 3, at + 2) if stem in openers else ():
            if end <= len(stems) and (meaning := meanings.get(" ".join(stems[at:end]))):
                found.append(meaning)
                resume = end
                break
        else:
            if words[at] not in ignored:
                found.append(meanings.get(stem, stem))
    return found


def _pairs(found: list[str]) -> list[str]:
    return [f"{first} {second}" for first, second in zip(found, found[1:])]


def _describe(entry: Entry) -> dict[str, Any]:
    weights: dict[str, float] = {}
    phrasings = []
    for field, weight in sorted(WORDS["fields"].items(), key=lambda item: item[1]):
        value = getattr(entry, field)
        text = _spell_out(value if isinstance(value, str) else "\n".join(value))
        lines = [_terms(_words(line)) for line in text.splitlines()]
        weights.update({term: weight for line in lines for term in line})
        if field in ("title", "symptom", "asks"):
            phrasings += lines
    return {
        "id": entry.id,
        "weights": weights,
        "phrasings": [sorted(set(phrasing)) for phrasing in phrasings if phrasing],
        "pairs": sorted({pair for phrasing in phrasings for pair in _pairs(phrasing)}),
    }


@cache
def word_index() -> dict[str, Any]:
    """What both matchers need to know about the catalogue's words."""
    items = [_describe(entry) for entry in entries().values()]
    counts = Counter(term for item in items for term in item["weights"])
    return {
        "items": items,
        "rarity": {term: round(math.log(len(items) / (n + 1)), 3) for term, n in counts.items()},
        "unknown": round(math.log(len(items) / 4), 3),
        "meanings": _meanings(),
        "general": [sorted(set(_terms(_words(line)))) for line in WORDS["general"].splitlines()],
        **{place: sorted(set(map(_stem, WORDS[place].split()))) for place in PLACES},
    }


def match_words(question: str, must_name_jax: bool = False) -> list[str]:
    """The entries that explain enough of the question, the closest first."""
    question = question[-WORDS["longest"] :]
    index, words = word_index(), _words(_spell_out(question))
    found = _terms(words)
    mentioned = {*found, *map(_stem, words + _words(question))}
    names_jax, nearer, near, beside, elsewhere = (
        not mentioned.isdisjoint(index[place]) for place in PLACES
    )
    if not found or (not names_jax and (elsewhere or must_name_jax)):
        return []

    @cache
    def rarity(term: str) -> float:
        return float(index["rarity"].get(term, index["unknown"]))

    wanted, pairs = set(found), set(_pairs(found))
    asked = sorted(wanted)
    total = sum(map(rarity, asked))

    def closest(phrasings: list[list[str]]) -> float:
        touched = [some for some in phrasings if not wanted.isdisjoint(some)]
        shares = (
            sum(rarity(term) for term in some if term in wanted)
            / math.sqrt(total * sum(map(rarity, some)))
            for some in touched
        )
        return max(shares, default=0.0)

    sign = "jax" if names_jax else "beside" if beside else "near" if near else "none"
    fewest = min(2, len(asked)) if sign == "none" else 1  # One word in common may be chance.
    scores, most_explained, nearest = {}, 0.0, 0.0
    for item in index["items"]:
        shared = [term for term in asked if term in item["weights"]]
        explained = sum(rarity(term) * item["weights"][term] for term in shared) / total
        if explained < WORDS["least"] or len(shared) < fewest:
            continue
        uses = {term: sum(term in some for some in item["phrasings"]) for term in shared}
        parts = {
            "covered": len(shared) / len(asked),
            "usual": sum(rarity(t) * n / (n + WORDS["half"]) for t, n in uses.items()) / total,
            "closest": closest(item["phrasings"]),
            "pair": min(2, len(pairs.intersection(item["pairs"]))),
        }
        score = sum(weight * parts[part] for part, weight in WORDS["score"].items())
        # Rounded, so that ties fall the same way in JavaScript.
        scores[item["id"]] = round(score * 9973)
        most_explained, nearest = max(most_explained, explained), max(nearest, parts["closest"])
    if (most_explained + nearest) / 2 < WORDS["enough"][sign]:
        return []
    if not (names_jax or nearer) and closest(index["general"]) > max(nearest, WORDS["everyday"]):
        return []
    return sorted(scores, key=lambda name: -scores[name])
