"""What a reader does on a live page, for the tests. Every wait is for a condition."""

import time

import psutil
import pytest

from jaxtutor.work.edits import read_edits

expect = pytest.importorskip("playwright.sync_api", reason="needs browser: no Playwright").expect

PATIENCE = 180  # Seconds. Only a failing test waits this long.
SOLUTION = "def set_first(x, value):\n    return x.at[0].set(value)"
ANSWER = f'{SOLUTION}\n\n\ncheck("set_first", set_first)'


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Reader:
    def __init__(self, context, book):
        self.context, self.work = context, book / "my-work"

    def enter(self, server):
        self.server, self.root = server, server.address.partition("?")[0]
        self.context.request.get(server.address)  # Swaps the token for a cookie.

    def visit(self, name):
        page = self.context.new_page()
        page.goto(f"{self.root}{name}")
        return page

    def open(self, chapter="02_arrays"):
        return Tab(self.visit(f"notebooks/{chapter}.html")).when_live()

    def edits(self, chapter="02_arrays"):
        return read_edits(self.work / "edits" / f"{chapter}.json")

    def processes(self):
        return set(psutil.Process(self.server.process.pid).children(recursive=True))


class Tab:
    def __init__(self, page):
        self.page, self.toolbar = page, page.locator(".live-toolbar")
        self.status = self.toolbar.get_by_role("status")

    def when_live(self):
        expect(self.status).to_contain_text("Live.")
        return self

    def reload(self):
        self.page.reload()
        self.when_live()

    def choose(self, label):
        self.toolbar.get_by_role("button", name=label, exact=True).click()

    def cell(self, index):
        return Cell(self.page.locator("div.cell:has(.CodeMirror)").nth(index))

    def exercise(self, name="set_first"):
        return Cell(self.page.locator(f"#exercise-{name}"))


class Cell:
    def __init__(self, node):
        self.node, self.page, self.editor = node, node.page, node.locator(".CodeMirror")
        self.badge, self.note = node.locator(".live-badge"), node.locator(".live-note")
        self.output = node.locator(".cell_output")

    @property
    def code(self):
        return self.editor.evaluate("node => node.CodeMirror.getValue()")

    def when_code_is(self, code):
        wait_until(lambda: self.code == code)

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def go_to_end(self):
        self.editor.locator(".CodeMirror-line").first.click()
        self.press("Control+End")

    def paste(self, code):
        self.editor.locator(".CodeMirror-line").first.click()
        self.press("Control+a")
        self.page.keyboard.insert_text(code)
        self.when_code_is(code)

    def choose(self, label):
        self.node.get_by_role("button", name=label, exact=True).first.click()

    def start(self, code):
        self.paste(code)
        self.press("Shift+Enter")
        if "not run" in self.note.inner_text():
            self.choose("Run only this")

    def run(self, code, ending="Done."):
        self.start(code)
        expect(self.note).to_have_text(ending)
        return self.output.inner_text().strip()
