"""Tests the innovation paper's claims on three tasks. It needs the environment that has Spark NLP."""

from dataclasses import dataclass

from benchmarks.datasets import (
    BINARY_TASKS,
    DATASETS_BY_TASK,
    get_innovation_overrides,
    get_pages_path,
    train_task_base_models,
)
from benchmarks.harness import print_table, run_benchmark, time_call
from sitestack import api
from sitestack.config.loader import load_config
from sitestack.ensemble.metrics import compute_metrics
from sitestack.ensemble.significance import compute_paired_f1_interval
from sitestack.spark.nlp.runtime import prepare_spark_nlp
from sitestack.spark.session import get_session
from sitestack.spark.stages.search import run_search
from sitestack.spark.stages.stacking import fit_stacks
from sitestack.spark.workspace import Workspace

LANGUAGES_BY_TASK = {"company": "en", "business": "fr", "shop": "en"}
ENTITY_MODEL = "dslim/bert-base-NER"
REFERENCE_NAME = "SVM stack, 10,100 features in each view"
MAX_ENTITY_CHARACTERS = 400
MAX_PHRASE_CHARACTERS = 5000


@dataclass(frozen=True)
class Sizes:
    """`warmup_count` runs of each task's reference stack precede the timed one, to load classes."""

    tasks: tuple[str, ...] = BINARY_TASKS
    fold_count: int = 5
    genome_count: int = 300
    aligned_genome_count: int = 40
    warmup_count: int = 1


DEFAULT_SIZES = Sizes()


class TaskResults:
    """Evaluates predictions of `task` against the `reference` prediction for `data`, a `TrainingData`."""

    def __init__(self, task, data, reference):
        self.task = task
        self.data = data
        self.reference = reference
        self.cells = {}

    def add_prediction(self, name, prediction, seconds=None):
        """Print, and store in `cells[name]`, the F1, the interval of its lead, and the training `seconds`."""
        y_true = self.data.training_set.labels
        cell = f"{compute_metrics(prediction, y_true, 2)['f1']:.3f}"
        if name != REFERENCE_NAME:
            low, high = compute_paired_f1_interval(prediction.labels, self.reference.labels, y_true, 0)
            cell += f" ({low:+.3f}, {high:+.3f})"
        if seconds is not None:
            cell += f", {seconds:.0f} s"
        self.cells[name] = cell
        print(f"== {self.task} | {name} | {cell}")


def build_linguistic_variants(task, pipeline_directory):
    """Return config overrides by name. As in the paper, phrases and entities are added to `big_document`."""

    def enable_in_all_views(key):
        return {f"views.{view}.{key}": True for view in ("description", "links", "big_document")}

    def add_annotator(name, pipeline_name, max_characters):
        annotator = {"pipeline": str(pipeline_directory / pipeline_name), "characters": max_characters}
        return {f"views.big_document.nlp.{name}": annotator}

    lemmas = enable_in_all_views("lemmas")
    variants = {
        "with lemmas": lemmas,
        "with lemmas, without stop words": lemmas | enable_in_all_views("drop_stop_words"),
        "with noun phrases": add_annotator("phrase", LANGUAGES_BY_TASK[task], MAX_PHRASE_CHARACTERS),
    }
    if task == "company":
        variants["with entity labels"] = add_annotator("entity", "entities", MAX_ENTITY_CHARACTERS)
    if task == "business":
        # The other two data sets have one page for each site.
        variants["with n_p = 10, n_n = 3"] = {
            "views.big_document.fitting_pages": {"positive": 10, "negative": 3}
        }
    return variants


def build_search_variants(sizes):
    """Return the config overrides of each search by name."""
    budget = {"search.genomes": sizes.genome_count}
    return {
        "best aligned count": {
            "search.aligned": True,
            "search.method": "random",
            "search.genomes": sizes.aligned_genome_count,
        },
        # Early stopping is disabled, so that the genetic search evaluates as many genomes as the random one.
        "genetic search": {**budget, "search.patience": sizes.genome_count},
        "random search": {**budget, "search.method": "random"},
    }


def train_stack(workspace, dataset_directory, task, config):
    """Return the `TrainingData` of `task`, and the nested predictions of the stack and its parts by name."""
    data, base_models = train_task_base_models(workspace, dataset_directory, task, config)
    return data, fit_stacks(
        workspace.spark, base_models.results, data.training_set, data.config
    ).nested_predictions


def evaluate_linguistic_variants(workspace, dataset_directory, task, pipeline_directory, sizes):
    """Return the `TaskResults` of the reference stack, its parts, and its linguistic variants."""
    config = load_config(
        "innovation", {"folds": sizes.fold_count, **get_innovation_overrides(dataset_directory)}
    )
    for _ in range(sizes.warmup_count):
        train_stack(workspace, dataset_directory, task, config)
    (data, predictions), seconds = time_call(train_stack, workspace, dataset_directory, task, config)
    results = TaskResults(task, data, reference=predictions.pop("stack"))
    results.add_prediction(REFERENCE_NAME, results.reference, seconds)
    for name, prediction in predictions.items():
        results.add_prediction(name, prediction)
    for name, overrides in build_linguistic_variants(task, pipeline_directory).items():
        variant_config = load_config(config, overrides)
        (_, predictions), seconds = time_call(train_stack, workspace, dataset_directory, task, variant_config)
        results.add_prediction(name, predictions["stack"], seconds)
    return results


def evaluate_searches(results, dataset_directory, sizes):
    """Add the prediction of each search with each meta-learner to `results`."""
    workspace = results.data.context.workspace
    # The base models are fitted again, because the variants have replaced the workspace's term counts.
    data, base_models = train_task_base_models(
        workspace, dataset_directory, results.task, results.data.config
    )
    for meta_learner in ("svm", "vote"):
        for name, overrides in build_search_variants(sizes).items():
            config = load_config(data.config, {"meta.learner": meta_learner, **overrides})
            base_results, choices, _ = run_search(
                workspace, "bench", base_models.results, data.training_set, config
            )
            stack_results = fit_stacks(workspace.spark, base_results, data.training_set, config, choices)
            results.add_prediction(f"{meta_learner}, {name}", stack_results.nested_predictions["stack"])


def main(data_directory, work_directory, sizes=DEFAULT_SIZES, entity_model=ENTITY_MODEL):
    """Print and return a row for each model, with a formatted cell for each task that it applies to."""
    prepare_spark_nlp()
    spark = get_session()
    for language in sorted({LANGUAGES_BY_TASK[task] for task in sizes.tasks}):
        treebanks = sorted((data_directory / "treebanks").glob(f"{language}_*"))
        api.train_tagger(spark, treebanks, out=work_directory / language)
    api.convert_entity_model(spark, entity_model, out=work_directory / "entities")

    task_results = []
    for task in sizes.tasks:
        dataset_directory = data_directory / DATASETS_BY_TASK[task]
        workspace_directory = work_directory / dataset_directory.name
        api.ingest(spark, get_pages_path(dataset_directory), workspace=workspace_directory)
        workspace = Workspace(workspace_directory, spark)
        task_results.append(
            evaluate_linguistic_variants(workspace, dataset_directory, task, work_directory, sizes)
        )
    # The rows of the searches follow those of every task's variants.
    model_names = [name for results in task_results for name in results.cells]
    for results in task_results:
        evaluate_searches(results, data_directory / DATASETS_BY_TASK[results.task], sizes)
        model_names.extend(results.cells)

    rows = [
        {"model": name, **{results.task: results.cells.get(name, "") for results in task_results}}
        for name in dict.fromkeys(model_names)
    ]
    print("Nested F1, the 95% interval of its lead over the first row, and the time to train.")
    print_table(rows)
    return rows


if __name__ == "__main__":
    run_benchmark(main, __doc__)
