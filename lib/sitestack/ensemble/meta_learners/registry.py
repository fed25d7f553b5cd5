"""Resolves the entries of `META_LEARNERS` to classes, for fitting and for storage."""

from collections.abc import Mapping
from typing import Any

from sitestack.config.meta_learners import (
    ESTIMATOR_ADAPTER,
    META_LEARNERS,
    MetaLearnerSpec,
    get_meta_learner_spec,
)
from sitestack.ensemble.meta_learners.base import MetaModel
from sitestack.errors import InputError
from sitestack.utils.imports import import_class


def get_meta_model_class(learner: str) -> type[MetaModel]:
    """Return the class that implements `learner`, a value of `meta.learner`."""
    return import_class(get_meta_learner_spec(learner).path)


def get_meta_model_kind(meta_model: MetaModel) -> str:
    """Return the `kind` under which stack.json stores `meta_model`."""
    kinds = {import_class(spec.path): kind for kind, spec in _get_specs_by_kind().items()}
    return kinds[type(meta_model)]


def restore_meta_model(kind: str, state: Mapping[str, Any]) -> MetaModel:
    """Return the meta-model of the stored `kind` and `state`. Raise `InputError` for an unknown `kind`."""
    spec = _get_specs_by_kind().get(kind)
    if spec is None:
        raise InputError(f"It uses the meta-learner '{kind}', which this version lacks. Upgrade sitestack.")
    return import_class(spec.path).from_state(state)


def _get_specs_by_kind() -> dict[str, MetaLearnerSpec]:
    return {**META_LEARNERS, "estimator": ESTIMATOR_ADAPTER}
