"""``python -m rumorsift``."""

import sys

from rumorsift.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
