"""Meta-learners, which combine all base models' scores into one score for each class.

Each is a subclass of `MetaModel` in a module of its own, registered in `config/meta_learners.py`.
"""

from sitestack.ensemble.meta_learners.base import ESTIMATOR_KEY, MetaModel
from sitestack.ensemble.meta_learners.features import MetaFeatures
from sitestack.ensemble.meta_learners.registry import (
    get_meta_model_class,
    get_meta_model_kind,
    restore_meta_model,
)
from sitestack.ensemble.meta_learners.vote import VoteMetaModel

__all__ = [
    "ESTIMATOR_KEY",
    "MetaFeatures",
    "MetaModel",
    "VoteMetaModel",
    "get_meta_model_class",
    "get_meta_model_kind",
    "restore_meta_model",
]
