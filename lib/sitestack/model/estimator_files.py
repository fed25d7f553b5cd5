"""Serializes estimators as skops archives, and loads only those that hold trusted types."""

import io
import re
import zipfile
from typing import Any

from sitestack.config.learners import LEARNERS
from sitestack.errors import InputError
from sitestack.errors.messages import format_truncated_list

# Types inside fitted scikit-learn estimators that skops does not trust by default. The private module paths
# are unavoidable, because skops identifies a type by the module that defines it. setup.py bounds the version.
_TRUSTED_INTERNAL_TYPES = {
    "scipy.sparse._csr.csr_array",
    "scipy.sparse._csr.csr_matrix",
    "sklearn.neighbors._ball_tree.BallTree",
    "sklearn.neighbors._kd_tree.KDTree",
    "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
    "sklearn.neural_network._stochastic_optimizers.SGDOptimizer",
    "sklearn.tree._tree.Tree",
}
_TRUSTED_METRIC_PATTERN = re.compile(r"sklearn\.metrics\._dist_metrics\.[A-Za-z]+Distance(32|64)")
_OBJECT_ID_PATTERN = re.compile(r'(?:(?<="__id__": )|(?<="file": "))[\w-]+')


def serialize_estimator(estimator: Any) -> bytes:
    """Return `estimator` as a skops archive whose bytes depend only on its state.

    skops identifies objects by memory address. They are renumbered, so that equal models have equal hashes.
    """
    import skops.io

    stable_ids: dict[str, str] = {}

    def get_stable_id(address: str) -> str:
        return stable_ids.setdefault(address, str(len(stable_ids) + 1))

    buffer = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(skops.io.dumps(estimator))) as source,
        zipfile.ZipFile(buffer, "w") as destination,
    ):
        schema = _OBJECT_ID_PATTERN.sub(
            lambda match: get_stable_id(match[0]), source.read("schema.json").decode()
        )
        for name in source.namelist():
            stem, _, suffix = name.partition(".")
            if stem == "schema":
                entry_name, content = name, schema.encode()
            else:
                entry_name, content = f"{get_stable_id(stem)}.{suffix}", source.read(name)
            # An explicit ZipInfo has a fixed timestamp.
            destination.writestr(zipfile.ZipInfo(entry_name), content, zipfile.ZIP_DEFLATED, compresslevel=1)
    return buffer.getvalue()


def deserialize_estimator(data: bytes) -> Any:
    """Return the estimator in the skops archive `data`.

    Raises:
        InputError: If `data` holds a type that is not a registered learner or a trusted part of one.
    """
    import skops.io

    type_names = skops.io.get_untrusted_types(data=data)
    untrusted_names = sorted(name for name in type_names if not _is_trusted_type(name))
    if untrusted_names:
        raise InputError(
            f"It holds objects that sitestack does not load: {format_truncated_list(untrusted_names)}."
        )
    return skops.io.loads(data, trusted=type_names)


def _is_trusted_type(name: str) -> bool:
    return (
        name in _TRUSTED_INTERNAL_TYPES
        or _TRUSTED_METRIC_PATTERN.fullmatch(name) is not None
        or any(spec.path == name for spec in LEARNERS.values())
    )
