"""Reads the public data sets. Each is a directory with labels.csv, and either crawl/ or pages.parquet."""

from sitestack.datasets.labels import Columns, read_labels
from sitestack.spark.nlp.pipelines import resolve_pipelines
from sitestack.spark.stages.catalog import read_catalog
from sitestack.spark.stages.table_sources import read_string_table
from sitestack.spark.stages.training import train_base_models
from sitestack.spark.stages.training_data import prepare_training_data

# A task is a column of a data set's labels.csv.
DATASETS_BY_TASK = {
    "topic": "homepages",
    "subtopic": "homepages",
    "company": "homepages",
    "sector": "french-sites",
    "business": "french-sites",
    "kind": "shops",
    "shop": "shops",
}
BINARY_TASKS = ("company", "business", "shop")


def get_pages_path(dataset_directory):
    """Return the crawl directory in `dataset_directory` if it has one, and otherwise its table of pages."""
    crawl_directory = dataset_directory / "crawl"
    return crawl_directory if crawl_directory.exists() else dataset_directory / "pages.parquet"


def get_label_options(dataset_directory, task):
    """Return the arguments `labels` and `columns` of `sitestack.api` that select `task`."""
    return {"labels": dataset_directory / "labels.csv", "columns": Columns(label=task)}


def get_innovation_overrides(dataset_directory):
    """Return overrides of the preset `innovation`: a table of pages has no link labels, so URLs are used."""
    if get_pages_path(dataset_directory).is_file():
        return {"views.links": {"fields": ["url"], "pages": 100}}
    return {}


def train_task_base_models(workspace, dataset_directory, task, config):
    """Run the steps of `train` that precede the stack, on the last crawl of `workspace`, with no baseline.

    Returns:
        The `TrainingData` and the `TrainedBaseModels` of `task`.
    """
    label_table = read_string_table(dataset_directory / "labels.csv", workspace)
    labels = read_labels(label_table, Columns(label=task), None)
    crawls = read_catalog(workspace).select_crawls()
    config = resolve_pipelines(config, workspace).model_copy(update={"baseline": False})
    data = prepare_training_data(workspace, crawls, labels, None, config)
    return data, train_base_models(data)
