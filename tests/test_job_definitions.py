"""The definitions in conf/, against the services' own models and our command line. Nothing is sent."""

import json
from pathlib import Path

import pytest
import typer
import yaml
from botocore.loaders import Loader
from botocore.model import ServiceModel
from botocore.validate import validate_parameters
from databricks.sdk.service.jobs import JobSettings

from sitestack.cli.options import app

ROOT = Path(__file__).parents[1]


def parse_command(command, *arguments):
    return typer.main.get_command(app).commands[command].make_context(command, list(arguments)).params


def test_the_databricks_job_is_valid_for_the_sdk():
    bundle = yaml.safe_load((ROOT / "conf/databricks/databricks.yml").read_text())
    job = bundle["resources"]["jobs"]["sitestack"]
    # The SDK drops a key or a value that it does not know.
    assert JobSettings.from_dict({**job, "shedule": 1}).as_dict() == job
    ingest, predict = (parse_command(*task["python_wheel_task"]["parameters"]) for task in job["tasks"])
    assert (ingest["workspace"], predict["min_scored"]) == (predict["workspace"], 0.5)


@pytest.mark.parametrize(
    ("name", "service", "operation", "job_count"),
    [
        ("cluster", "emr", "RunJobFlow", 2),
        ("serverless-application", "emr-serverless", "CreateApplication", 0),
        ("serverless-ingest", "emr-serverless", "StartJobRun", 1),
        ("serverless-predict", "emr-serverless", "StartJobRun", 1),
    ],
)
def test_the_emr_requests_are_valid_for_botocore(name, service, operation, job_count):
    request = json.loads((ROOT / f"conf/emr/{name}.json").read_text())
    shape = (
        ServiceModel(Loader().load_service_model(service, "service-2")).operation_model(operation).input_shape
    )
    # The AWS command line generates this token.
    token = {"clientToken": "1"} if "clientToken" in shape.members else {}
    validate_parameters({**request, **token}, shape)
    calls = [step["HadoopJarStep"]["Args"][3:] for step in request.get("Steps", ())]
    calls += [
        [driver["entryPoint"], *driver["entryPointArguments"]]
        for driver in request.get("jobDriver", {}).values()
    ]
    assert len(calls) == job_count
    for script, *arguments in calls:
        assert (ROOT / "jobs" / Path(script).name).is_file()
        assert parse_command(Path(script).stem, *arguments)["workspace"].startswith("s3://")
