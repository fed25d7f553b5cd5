"""Copies the logo hashes and OCR languages into the views, so that a stored model needs no logo directory."""

import logging
from collections import defaultdict
from collections.abc import Mapping

from sitestack.config import Config, ViewConfig
from sitestack.config.views import HASH_READER, ImageConfig, LogoConfig
from sitestack.errors import InputError
from sitestack.errors.messages import format_truncated_list
from sitestack.ingest.inputs import list_input_files
from sitestack.io import storage
from sitestack.views.images.decoding import check_ocr, read_image
from sitestack.web.captures import RecordSkippedError

logger = logging.getLogger(__name__)

_RASTER_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".bmp", ".avif")
# An SVG file is not hashed. It contributes only the logo's name.
_LOGO_SUFFIXES = (*_RASTER_SUFFIXES, ".svg")
MAX_LOGO_FILES = 1000


def resolve_image_config(config: Config) -> Config:
    """Return `config` with its `logos` and `ocr` copied into the `images` of the views that use them.

    Logos go to the views that list the field `logos`, and OCR to those that list `image_text`. If no view
    lists the field, it is added to the views that list `text`.
    """
    views = config.select_views(config.views).views
    logos = read_logos(config.logos) if config.logos else ()
    ocr_languages = ""
    if config.ocr.enabled or any("image_text" in view.fields for view in views.values()):
        ocr_languages = "+".join(config.ocr.languages)
        check_ocr(ocr_languages)
    target_views = {}
    if logos:
        target_views["logos"] = _find_target_views(views, "logos")
    if ocr_languages:
        target_views["image_text"] = _find_target_views(views, "image_text")

    resolved_views = dict(config.views)
    for name, view in views.items():
        image_fields = [field for field, view_names in target_views.items() if name in view_names]
        images = ImageConfig(
            logos=logos if "logos" in image_fields else (),
            ocr=ocr_languages if "image_text" in image_fields else "",
        )
        fields = tuple(dict.fromkeys([*view.fields, *image_fields]))
        resolved_views[name] = view.model_copy(update={"fields": fields, "images": images})
    return config.model_copy(update={"views": resolved_views})


def _find_target_views(views: Mapping[str, ViewConfig], field_name: str) -> list[str]:
    """Return the names of the `views` that list `field_name`, or else of those that list `text`."""
    for candidate_field in (field_name, "text"):
        if view_names := [name for name, view in views.items() if candidate_field in view.fields]:
            return view_names
    raise InputError(f"No view reads `{field_name}` or `text`. Add `{field_name}` to the fields of a view.")


def read_logos(directory: storage.Location) -> tuple[LogoConfig, ...]:
    """Return the logos in `directory`, each named after its file or its subdirectory of variants."""
    root = storage.make_absolute(directory)
    if not storage.is_present(root) or storage.get_file_info(root).is_file:
        raise InputError(f"`logos` takes a directory of images, and there is no directory {directory}.")
    paths = [file.path[len(root) + 1 :] for file in list_input_files(root)]
    image_paths = [path for path in paths if path.lower().endswith(_LOGO_SUFFIXES)]
    if not 0 < len(image_paths) <= MAX_LOGO_FILES:
        raise InputError(
            f"The logo directory {directory} has {len(image_paths):,} files that end in "
            f"{format_truncated_list(_RASTER_SUFFIXES)} or .svg. It needs 1 to {MAX_LOGO_FILES:,}."
        )
    if ignored_paths := sorted(set(paths) - set(image_paths)):
        logger.warning(f"Ignored logo files without an image suffix: {format_truncated_list(ignored_paths)}.")
    hashes_by_logo: dict[str, list[str]] = defaultdict(list)
    for path in image_paths:
        logo_name = path.partition("/")[0] if "/" in path else path.rpartition(".")[0]
        hashes = hashes_by_logo[logo_name]
        if path.lower().endswith(_RASTER_SUFFIXES):
            hashes.append(_hash_logo_file(f"{root}/{path}"))
    return tuple(LogoConfig(name=name, hashes=tuple(hashes)) for name, hashes in hashes_by_logo.items())


def _hash_logo_file(path: str) -> str:
    try:
        return read_image(storage.read_bytes(path), HASH_READER)
    except RecordSkippedError as error:
        raise InputError(f"The logo {path} can't be used ({error}).") from None
