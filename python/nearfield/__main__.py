"""The ``nearfield`` command, which ``python -m nearfield`` also runs."""

import signal
import sys

from . import _nearfield


def main() -> int:
    # The command handles Ctrl-C itself where it has a file to clear away, and else ends at once.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _nearfield.command(sys.argv)


if __name__ == "__main__":
    sys.exit(main())
