"""The ``feedline`` command."""

import signal
import sys

from feedline import _native


def main() -> int:
    """Runs the command with the arguments of the process, and gives the exit status."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # The command has its own handler.
    return _native.main(["feedline", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
