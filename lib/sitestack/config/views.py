"""The config sections that define views: which fields of which pages make up a site's text."""

from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints, model_validator

from sitestack.config.base import ConfigSection, Name, WordList, split_list
from sitestack.config.fields import FIELDS
from sitestack.errors.messages import format_suggestion

# The `reader` of perceptual hashes in the `images` table. Any other reader is a list of OCR languages.
HASH_READER = "perceptual hash"


def _validate_field_name(name: str) -> str:
    if name not in FIELDS:
        raise ValueError(f"there is no field '{name}'. {format_suggestion(name, FIELDS)}")
    return name


def _wrap_single_string(value: Any) -> Any:
    # A column name may contain spaces and commas, so `split_list` does not apply.
    return [value] if isinstance(value, str) else value


FieldName = Annotated[str, AfterValidator(_validate_field_name)]
ColumnNames = Annotated[tuple[str, ...], BeforeValidator(_wrap_single_string)]
LanguageCode = Annotated[str, StringConstraints(to_lower=True)]
OcrLanguage = Annotated[str, StringConstraints(pattern=r"^[\w/+]+$")]
PerceptualHash = Annotated[str, StringConstraints(pattern="^[0-9a-f]{16}$")]


class AnnotatorConfig(ConfigSection):
    """A Spark NLP pipeline, and the part of a view that it annotates.

    Attributes:
        pipeline: The name or directory of the pipeline.
        characters: The maximum number of characters annotated for each site.
        languages: The languages of the pages to annotate. Empty means all.
        fingerprint: Set by training. Prediction rejects a pipeline with a different fingerprint.
    """

    pipeline: str = Field(min_length=1)
    characters: int = Field(2000, ge=1)
    languages: Annotated[tuple[LanguageCode, ...], BeforeValidator(split_list)] = ()
    fingerprint: str | None = None


class LogoConfig(ConfigSection):
    """A logo's `name`, and the perceptual `hashes` of its image files."""

    name: str
    hashes: tuple[PerceptualHash, ...] = ()


class ImageConfig(ConfigSection):
    """What a view extracts from images. Training derives it from the config keys `logos` and `ocr`.

    Attributes:
        logos: The logos to detect.
        ocr: Tesseract's language codes, joined by `+`. Empty disables OCR.
    """

    logos: tuple[LogoConfig, ...] = ()
    ocr: str = ""

    @property
    def readers(self) -> list[str]:
        """The readers to run on the bytes of each image: `HASH_READER`, the OCR languages, or both."""
        readers = []
        if any(logo.hashes for logo in self.logos):
            readers.append(HASH_READER)
        if self.ocr:
            readers.append(self.ocr)
        return readers


class OcrConfig(ConfigSection):
    """Whether OCR is `enabled`, and Tesseract's codes of its `languages`."""

    enabled: bool = False
    languages: Annotated[tuple[OcrLanguage, ...], BeforeValidator(split_list)] = Field(("eng",), min_length=1)


class FittingPagesConfig(ConfigSection):
    """The page counts of a `positive` and a `negative` training site: n_p and n_n in the innovation paper."""

    positive: int = Field(ge=1)
    negative: int = Field(ge=1)


class ViewConfig(ConfigSection):
    """One text for each site, built from selected fields of selected pages.

    Attributes:
        fields: The names of page fields, from `sitestack.config.fields.FIELDS`.
        columns: Text columns of the units, which precede the fields.
        pages: The maximum number of pages of each site.
        query: The terms by which BM25 ranks pages. Without a query, the shallowest pages are selected.
        matching_only: Whether to select only the home page and pages that match `query`.
        max_characters: The maximum length of each page's text, not counting appended fields.
        fitting_pages: Page counts by class, which replace `pages` when a base model is fitted.
        lemmas: Whether to replace words by their lemmas.
        dictionary: Whether to drop words that are not in the dictionary of the page's language.
        drop_stop_words: Whether to drop the stop words of the page's language.
        nlp: The annotators whose results are appended as special terms, by the prefix of those terms.
        words: Whether to keep the text itself. If false, only the results of `nlp` remain.
        images: The logos and OCR languages, set by training.
    """

    fields: Annotated[tuple[FieldName, ...], BeforeValidator(split_list)] = ()
    columns: ColumnNames = ()
    pages: int = Field(1, ge=1)
    query: WordList = ()
    matching_only: bool = False
    max_characters: int = Field(100_000, ge=1)
    fitting_pages: FittingPagesConfig | None = None
    lemmas: bool = False
    dictionary: bool = False
    drop_stop_words: bool = False
    nlp: dict[Name, AnnotatorConfig] = {}
    words: bool = True
    images: ImageConfig = ImageConfig()

    def __hash__(self) -> int:
        # Pydantic's hash of a frozen model fails on the dict `nlp`.
        return hash((self.fields, self.columns, self.pages, self.query, *sorted(self.nlp)))

    @model_validator(mode="after")
    def _validate_text_sources(self) -> "ViewConfig":
        if not self.fields and not self.columns:
            raise ValueError("a view needs fields or columns")
        if self.matching_only and not self.query:
            raise ValueError("matching_only needs a query")
        if not self.words and not self.nlp:
            raise ValueError("`words: false` keeps only what `nlp` finds, and the view has no `nlp`")
        return self

    @property
    def class_variants(self) -> list["ViewConfig"]:
        """The views fitted on for a negative and for a positive site. Empty without `fitting_pages`."""
        if self.fitting_pages is None:
            return []
        return [
            self.model_copy(update={"pages": page_count, "fitting_pages": None})
            for page_count in (self.fitting_pages.negative, self.fitting_pages.positive)
        ]


def get_fitting_view_name(view_name: str) -> str:
    """Return the name under which the training tables store the `fitting_pages` texts of `view_name`."""
    return f"{view_name}/fitting"
