"""`sitestack drift` for spark-submit."""

import sys

from sitestack.cli import main

if __name__ == "__main__":
    main(["drift", *sys.argv[1:]])
