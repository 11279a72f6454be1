"""The `kepflow` command. The package imports NumPy and pandas only where it uses them, so that this starts quickly."""

import sys

from . import _native


def main() -> int:
    return _native.main(["kepflow", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
