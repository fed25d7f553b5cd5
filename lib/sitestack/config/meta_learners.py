"""The registry of meta-learners, by the name that configs use. Importing it loads none of them.

To add one, write a subclass of `MetaModel` in `ensemble/meta_learners/` and add a line to `META_LEARNERS`.
Every name in `LEARNERS` is a meta-learner as well, through `ESTIMATOR_ADAPTER`.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class MetaLearnerSpec:
    """What a config needs to know about a meta-learner.

    Attributes:
        path: The import path of its `MetaModel` subclass.
        is_configurable: Whether it accepts `meta.params`, `meta.grid` and `meta.originals`.
    """

    path: str
    is_configurable: bool = False


# The names are a stored format: stack.json records them as the meta-model's `kind`.
META_LEARNERS = {
    "vote": MetaLearnerSpec("sitestack.ensemble.meta_learners.vote.VoteMetaModel"),
    "pooled": MetaLearnerSpec("sitestack.ensemble.meta_learners.pooled.PooledMetaModel"),
}

ESTIMATOR_ADAPTER = MetaLearnerSpec(
    "sitestack.ensemble.meta_learners.estimator.EstimatorMetaModel", is_configurable=True
)


def get_meta_learner_spec(name: str) -> MetaLearnerSpec:
    """Return the specification for `name`, which is a key of `META_LEARNERS` or `LEARNERS`."""
    return META_LEARNERS.get(name, ESTIMATOR_ADAPTER)
