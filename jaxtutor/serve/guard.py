"""Who may talk to the server. A live page can run any code, so every request is checked."""

import os
import secrets

from tornado.web import RequestHandler


def codespace_host(port: int) -> str | None:
    """Return the name under which GitHub forwards this port to its owner, if in a codespace."""
    name = os.environ.get("CODESPACE_NAME")
    domain = os.environ.get("GITHUB_CODESPACES_PORT_FORWARDING_DOMAIN")
    return f"{name}-{port}.{domain}" if name and domain else None


class Guarded(RequestHandler):
    def prepare(self) -> None:
        request, port, token = self.request, self.settings["port"], self.settings["token"]
        forwarded = codespace_host(port)
        # Any other Host means a foreign name that was pointed at this machine.
        if request.host not in (f"127.0.0.1:{port}", f"localhost:{port}", forwarded):
            return self.refuse("This server answers only at its loopback address.")
        if token is None:
            return None
        own = [f"http://{request.host}"]
        if forwarded:  # GitHub's proxy may put localhost in either header, or in both.
            own = [f"https://{forwarded}", f"http://localhost:{port}", f"http://127.0.0.1:{port}"]
        if request.headers.get("Origin", own[0]) not in own:
            return self.refuse("Requests from other sites are refused.")
        cookie, in_address = f"jaxtutor-{port}", self.get_query_argument("token", None)
        offered = self.get_cookie(cookie, "") if in_address is None else in_address
        if not secrets.compare_digest((offered or "").encode(), token.encode()):
            return self.refuse("Open the address that `jaxtutor serve` printed, with its token.")
        self.set_header("X-Frame-Options", "DENY")
        if in_address is not None and "Upgrade" not in request.headers:
            # Move the token out of the address bar, and so out of links that the reader shares.
            self.set_cookie(cookie, token, httponly=True, samesite="Lax")
            self.redirect("/" + request.path.lstrip("/"))
        return None

    def refuse(self, reason: str) -> None:
        self.set_status(403)
        self.set_header("Content-Type", "text/plain")
        self.finish(reason)
