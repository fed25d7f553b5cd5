"""The registry of page fields, by the name that a view lists in `fields`.

To add a field, subclass `DerivedField` in a new module of `sitestack.views.fields` and add a line to
`FIELDS`. Importing this module loads no implementation.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class FieldSpec:
    """A registry entry: the import `path` of a subclass of `sitestack.views.fields.base.PageField`."""

    path: str


FIELDS = {
    "title": FieldSpec("sitestack.views.fields.stored.StoredField"),
    "description": FieldSpec("sitestack.views.fields.stored.StoredField"),
    "headings": FieldSpec("sitestack.views.fields.stored.ListField"),
    "text": FieldSpec("sitestack.views.fields.stored.StoredField"),
    "link_labels": FieldSpec("sitestack.views.fields.stored.ListField"),
    "link_urls": FieldSpec("sitestack.views.fields.stored.UrlListField"),
    "image_alts": FieldSpec("sitestack.views.fields.stored.ListField"),
    "image_urls": FieldSpec("sitestack.views.fields.stored.UrlListField"),
    "markup": FieldSpec("sitestack.views.fields.stored.UrlListField"),
    "url": FieldSpec("sitestack.views.fields.stored.PageUrlField"),
    "signals": FieldSpec("sitestack.views.fields.signals.SignalsField"),
    "logos": FieldSpec("sitestack.views.fields.logos.LogosField"),
    "image_text": FieldSpec("sitestack.views.fields.image_text.ImageTextField"),
}
