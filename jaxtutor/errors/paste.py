"""Find the error that counts, and the line that caused it, in text as people really copy it."""

import json
from dataclasses import dataclass

from jaxtutor.errors.rules import RULES, regex, rewrite
from jaxtutor.problem import Problem

PASTE = RULES["paste"]
MAX_BYTES: int = RULES["max_bytes"]
TOO_BIG = f"That is more than {MAX_BYTES // 10**6} MB. Give only the end, where the error is."
EMPTY = "There is nothing to explain. Give a traceback, or describe the problem in words."
BINARY = "That is binary data, not text. Give a traceback, or describe the problem in words."
NAME = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"


@dataclass(frozen=True)
class Paste:
    """`message` runs from the last error's name; with no error, it is the end of the text."""

    message: str
    before: str = ""
    is_error: bool = False

    def shows(self, rule: str) -> bool:
        return bool(regex(PASTE[rule]).search(f"{self.before}{self.message}"))

    @property
    def in_a_sentence(self) -> bool:
        """Is the error quoted in a question, rather than printed by Python?"""
        return bool(regex(PASTE["sentence"]).search(self.before)) and not self.shows("traceback")

    @property
    def failing_line(self) -> str:
        """The code in the last frame that is the reader's, on one line."""
        starts = [found.start() for found in regex(PASTE["frame"]).finditer(self.before)]
        code = self.before if regex(PASTE["arrow"]).search(self.before) else ""
        if not (code or starts or self.in_a_sentence):  # The paste begins below the last heading.
            code = "\n".join(self.before.split("\n")[-3:])
        for start, end in zip(starts, [*starts[1:], len(self.before)]):
            frame = self.before[start:end]
            if not regex(PASTE["library"]).search("".join(frame[:400].split())):
                code = regex(PASTE["frame_heading"]).sub("", frame, count=1)
        if marked := regex(PASTE["arrow"]).findall(code):
            code = marked[-1]
        return " ".join(regex(PASTE["not_code"]).sub(" ", code[:400]).split())


def decode(data: bytes) -> str:
    """Turn the bytes of a file into text, whichever program saved it."""
    if len(data) > MAX_BYTES:
        raise Problem(TOO_BIG)
    # UTF-8, 16 or 32. Bytes of an older code page become U+FFFD, which matching passes over.
    return data.decode(json.detect_encoding(data), errors="replace")


def read_paste(text: str) -> Paste:
    """Raise `Problem` if the text is empty, binary or too long."""
    if len(text) > MAX_BYTES:
        raise Problem(TOO_BIG)
    head = text[:4000]
    if len(regex(PASTE["binary"]).findall(head)) > len(head) / 25:
        raise Problem(BINARY)
    text = rewrite(text, PASTE["clean"])
    if not text.strip():
        raise Problem(EMPTY)
    window = PASTE["window"]
    # pytest repeats each error in a closing summary, cut short.
    body = text[: text.rfind(PASTE["summary"])] if PASTE["summary"] in text else text
    errors = _errors(body)
    if not errors:
        body, errors = text, _errors(text)
    if not errors:
        return Paste(rewrite(text[-window:], PASTE["unquote"]))
    start = errors.pop()
    while errors and _encloses(body[errors[-1] : start]):
        start = errors.pop()
    after = regex(PASTE["chain"]).split(body[start : start + window])
    if len(after) > 1 and (other := regex(PASTE["other_error"]).search(after[-1])):
        return Paste(after[-1][other.start() :], is_error=True)
    before = body[max(errors[-1] if errors else 0, start - window) : start]
    # The "x" stands in for the name, so that the margin of the last line is still a margin.
    before = rewrite(regex(PASTE["chain"]).split(before)[-1] + "x", PASTE["unquote"])[:-1]
    return Paste(rewrite(after[0], PASTE["unquote"]), before, is_error=True)


def _errors(text: str) -> list[int]:
    """Where each of the last few exceptions' names begins."""
    starts = []
    for end in [found.start() for found in regex(PASTE["error"]).finditer(text)][-50:]:
        line = text[max(0, end - 200) : end].rpartition("\n")[2]
        if not regex(PASTE["not_error"]).search(line):
            starts.append(end - len(line) + len(line.rstrip(NAME)))
    return starts


def _encloses(between: str) -> bool:
    """Is the next exception only quoted in the message that `between` starts with?"""
    if len(between) > PASTE["window"] or regex(PASTE["chain"]).search(between):
        return False
    compact = "".join(rewrite(between, PASTE["unquote"]).split())
    return "\n" not in between or bool(regex(PASTE["nesting"]).search(compact))
