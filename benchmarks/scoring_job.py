"""sitestack's side of the scoring benchmark. It runs as a program, so that its time includes startup.

python -m benchmarks.scoring_job WORKSPACE MODEL [CRAWL]
"""

import sys
import time

from benchmarks.harness import enable_progress_logging
from sitestack import api


def main(workspace, model_directory, crawl_directory=None):
    """Predict the sites in `workspace`. First ingest any `crawl_directory`, and print when that ended."""
    if crawl_directory:
        api.ingest(None, crawl_directory, workspace=workspace)
        print("ingested", time.time())
    api.predict(None, workspace=workspace, model=model_directory, out=f"{workspace}.csv")


if __name__ == "__main__":
    enable_progress_logging()
    main(*sys.argv[1:])
