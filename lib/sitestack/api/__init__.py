"""The commands as Python functions.

Each function that needs Spark takes the caller's SparkSession, or None to use the active one or start a
local one. Invalid input raises `sitestack.errors.InputError`. No function prints: results are returned, and
progress and summary lines go to the `sitestack` logger.

Each name is imported on first use, so that `crawl` needs no PySpark and `sitestack --help` starts quickly.
"""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from sitestack.errors import SetupError

if TYPE_CHECKING:
    from sitestack.api._compare import Comparison, compare
    from sitestack.api._crawl import crawl
    from sitestack.api._drift import Drift, drift
    from sitestack.api._estimate import estimate
    from sitestack.api._explain import Explanation, explain
    from sitestack.api._export import export
    from sitestack.api._ingest import ingest
    from sitestack.api._predict import predict
    from sitestack.api._prepare import prepare
    from sitestack.api._review import review
    from sitestack.api._run import RunResult, run
    from sitestack.api._train import Trained, train
    from sitestack.datasets.labels import Columns
    from sitestack.datasets.survey_design import SurveyColumns
    from sitestack.spark.nlp.builders import convert_entity_model, train_tagger

__all__ = [
    "Columns",
    "Comparison",
    "Drift",
    "Explanation",
    "RunResult",
    "SurveyColumns",
    "Trained",
    "compare",
    "convert_entity_model",
    "crawl",
    "drift",
    "estimate",
    "explain",
    "export",
    "ingest",
    "predict",
    "prepare",
    "review",
    "run",
    "train",
    "train_tagger",
]

_MODULES_BY_NAME = {
    "Columns": "datasets.labels",
    "Comparison": "api._compare",
    "Drift": "api._drift",
    "Explanation": "api._explain",
    "RunResult": "api._run",
    "SurveyColumns": "datasets.survey_design",
    "Trained": "api._train",
    "compare": "api._compare",
    "crawl": "api._crawl",
    "drift": "api._drift",
    "estimate": "api._estimate",
    "explain": "api._explain",
    "export": "api._export",
    "ingest": "api._ingest",
    "predict": "api._predict",
    "prepare": "api._prepare",
    "review": "api._review",
    "run": "api._run",
    "train": "api._train",
    "convert_entity_model": "spark.nlp.builders",
    "train_tagger": "spark.nlp.builders",
}
_NAMES_WITHOUT_SPARK = ("Columns", "SurveyColumns", "crawl")

# Hidden from type checkers, which would otherwise accept any attribute of this package.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _MODULES_BY_NAME:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        if name not in _NAMES_WITHOUT_SPARK and find_spec("pyspark") is None:
            raise SetupError(
                "PySpark is not installed. Install sitestack with its extra: pip install '.[local]'"
            )
        return getattr(import_module(f"sitestack.{_MODULES_BY_NAME[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
