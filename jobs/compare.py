"""`sitestack compare` for spark-submit."""

import sys

from sitestack.cli import main

if __name__ == "__main__":
    main(["compare", *sys.argv[1:]])
