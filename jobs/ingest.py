"""`sitestack ingest` for spark-submit."""

import sys

from sitestack.cli import main

if __name__ == "__main__":
    main(["ingest", *sys.argv[1:]])
