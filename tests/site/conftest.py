import pytest
from served import serving


@pytest.fixture(scope="session")
def address(site):
    with serving(site) as (_, printed):
        yield printed


@pytest.fixture
def page(browser):
    """A page on which any console error, or any request to another host, fails the test."""
    context, faults = browser.new_context(has_touch=True), []
    page = context.new_page()
    page.on("pageerror", lambda error: faults.append(str(error)))

    def note_error(message):
        if message.type == "error":
            faults.append(f"{message.text} at {message.location['url']}")

    def note_outside(request):
        if not request.url.startswith(("http://127.0.0.1:", "data:", "blob:", "file:")):
            faults.append(f"request to {request.url}")

    page.on("console", note_error)
    page.on("request", note_outside)
    yield page
    context.close()
    assert faults == []
