"""The `jaxtutor` command."""

import io
import sys

from jaxtutor.problem import Problem


def main() -> None:
    """Run the command, turning a user's mistake into a one-line message."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Redirected on Windows, it has a code page that lacks most of the world's letters.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        from jaxtutor.cli.app import run_app

        sys.exit(run_app(sys.argv[1:]))
    except (Problem, OSError) as error:
        print(f"jaxtutor: {error}", file=sys.stderr)
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(130)
