"""The cache keys that decide whether a stored prediction is still valid.

A site's `signature` is a hash of the model key and that site's content. A crawl's `basis` is a hash of the
model key and the whole crawl. Its prefix does not depend on the model, so it can be checked without one.
"""

from sitestack.datasets.units import Units
from sitestack.ingest.catalog import CrawlSelection
from sitestack.ingest.redirect_resolution import SiteResolution
from sitestack.model.model import Model
from sitestack.utils.hashing import compute_fingerprint
from sitestack.utils.versions import compute_software_digest


def _compute_model_key(model: Model) -> str:
    """Return a hash of everything that a prediction depends on, except the site."""
    return compute_fingerprint(compute_software_digest(), model.id, model.sorted_site_folds)


def compute_salt(crawls: CrawlSelection, model: Model, top_terms: int) -> int:
    """Return the 60-bit salt that combines with a site's `content` into its signature.

    It covers `model` and `top_terms`, and the revision of `crawls` if the model reads images.
    """
    # An image can change while its page does not.
    reads_images = any(view.images.readers for view in model.config.views.values())
    image_revision = crawls.revision if reads_images else False
    fingerprint = compute_fingerprint(_compute_model_key(model), top_terms, image_revision)
    return int(fingerprint[:15], 16)


def compute_basis_prefix(crawls: CrawlSelection) -> str:
    """Return the prefix of every basis for `crawls`. It changes with each upgrade and each ingest."""
    return compute_fingerprint(compute_software_digest(), crawls.revision)


def compute_basis(
    crawls: CrawlSelection, model: Model, units: Units | None, resolution: SiteResolution
) -> str:
    """Return the hash of all inputs to the predictions of `model` for `crawls`.

    That includes the columns of `units` that the model reads, and the site prefixes of `resolution`.
    """
    unit_texts = []
    if units:
        unit_texts = [(units.raw_addresses, units.get_texts(column)) for column in model.config.columns]
    return compute_basis_prefix(crawls) + compute_fingerprint(
        _compute_model_key(model), sorted(resolution.site_keys.prefixes), unit_texts
    )
