"""Default names of the text, address, id and label columns, each in order of precedence."""

TEXT_COLUMN_NAMES = ("text", "review", "sentence", "document", "content")
ADDRESS_COLUMN_NAMES = ("site", "website", "url", "domain", "web address", "homepage", "web", "www", "host")
ID_COLUMN_NAMES = ("id", "unit id", "unit", "company id", "firm id")
LABEL_COLUMN_NAMES = ("label", "class", "target", "category", "y")
