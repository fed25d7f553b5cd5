"""The field `signals`: special terms for a login form, a shopping cart, and icons of cards and currencies."""

import polars as pl

from sitestack.text.tokenizer import SPECIAL_TERM_END, SPECIAL_TERM_START
from sitestack.views.fields.base import DerivedField

_CARD_PATTERNS = {
    "visa": "visa(?:card|electron|logo)?",
    "mastercard": "master.?card|(?:pi|icon)-+master",
    "maestro": "maestro",
    "american_express": "amex|american.?express",
    "discover": "discover.?card|(?:cc|pi|payment)-+discover",
    "diners_club": "diners.?club",
    "jcb": "jcb",
    "unionpay": "union.?pay",
    "carte_bancaire": "cartes?.?(?:bancaires?|bleues?)",
    "postepay": "poste.?pay",
    "paypal": "pay.?pal",
    "apple_pay": "apple.?pay",
    "google_pay": "google.?pay",
    "klarna": "klarna",
}
_CURRENCY_PATTERNS = {
    "euro": "euro?|€",
    "dollar": r"dollar|usd|\$",
    "pound": "pound|sterling|gbp|£",
    "yen": "yen|jpy|¥",
}
# "euro" occurs in many names, so the name of a currency icon may contain only the currency and these affixes.
_CURRENCY_AFFIX_PATTERN = (
    r"(?:icon|ico|logo|symbol|sign|currency|fa|bi|mdi|glyphicon|png|jpe?g|gif|svg|webp|[-_. \d])*"
)
_CART_WORD_PATTERN = (
    "(?:shopping.?|view.?|my.?)?cart|basket|panier|warenkorb|carrello|carrito|koszyk"
    "|winkelwagen|winkelmand(?:je)?"
)
_CART_MARKUP_PATTERN = (
    rf"(?m)^form:.*[^a-z](?:{_CART_WORD_PATTERN})(?:[^a-z]|$)"
    r"|^(?:class|field):.*(?:add.?to.?(?:cart|basket)|mini.?cart|shopping.cart|cart.(?:icon|count)|icon.cart)"
)
_CART_URL_PATTERN = rf"(?m)(?:^|[/=])(?:{_CART_WORD_PATTERN})(?:/?$|/?[?#&]|\.(?:php|aspx?|html?))"
_CART_LABEL_PATTERN = rf"(?m)^(?:{_CART_WORD_PATTERN})[\s\d(),.€$£]*$"


class SignalsField(DerivedField):
    """The signals that each page has, as special terms, one per line."""

    stored_columns = ("markup", "icons", "link_urls", "link_labels", "image_urls", "image_alts")
    needs_html = True
    is_appended = True

    def compute_texts(self, pages: pl.DataFrame) -> pl.Series:
        css_classes = pl.element().filter(pl.element().str.starts_with("class:")).str.slice(len("class:"))
        icon_names = [
            _map_lines("image_urls", extract_file_names(pl.element())),
            pl.col("image_alts"),
            pl.col("icons"),
            _map_lines("markup", css_classes),
        ]
        sources = pages.select(
            *(_normalize_case(pl.col(name)) for name in ("markup", "link_urls", "link_labels")),
            icon_names=pl.concat_str(map(_normalize_case, icon_names), separator="\n"),
        )
        terms = [pl.when(condition).then(pl.lit(term)) for term, condition in _build_conditions().items()]
        return sources.select(pl.concat_str(terms, separator="\n", ignore_nulls=True)).to_series()


def format_special_term(kind: str, name: str) -> str:
    """Return the special term `kind:name`, which the tokenizer keeps as one token."""
    return f"{SPECIAL_TERM_START}{kind}:{name}{SPECIAL_TERM_END}"


def extract_file_names(urls: pl.Expr) -> pl.Expr:
    """Return the last path segment of each of `urls`, with `%20` decoded."""
    return urls.str.replace(r"[?#].*", "").str.replace(".*/", "").str.replace_all("%20", " ", literal=True)


def build_word_pattern(pattern: str) -> str:
    """Return a regular expression that matches `pattern` where no letter is adjacent.

    File names separate words by digits and underscores, at which a word boundary does not match.
    """
    return rf"(?:^|\P{{L}})(?:{pattern})(?:\P{{L}}|$)"


def _build_conditions() -> dict[str, pl.Expr]:
    """Return each special term, in output order, with the condition under which a page has it."""
    has_login_form = pl.col("markup").str.contains("(?m)^input:password$")
    has_cart = (
        pl.col("markup").str.contains(_CART_MARKUP_PATTERN)
        | pl.col("link_urls").str.contains(_CART_URL_PATTERN)
        | pl.col("link_labels").str.contains(_CART_LABEL_PATTERN)
    )
    conditions = {
        format_special_term("signal", "login_form"): has_login_form,
        format_special_term("signal", "cart"): has_cart,
    }
    icon_patterns = {
        "card": {name: build_word_pattern(pattern) for name, pattern in _CARD_PATTERNS.items()},
        "currency": {
            name: f"(?m)^{_CURRENCY_AFFIX_PATTERN}(?:{pattern}){_CURRENCY_AFFIX_PATTERN}$"
            for name, pattern in _CURRENCY_PATTERNS.items()
        },
    }
    for kind, patterns in icon_patterns.items():
        icon_conditions = {
            format_special_term(kind, name): pl.col("icon_names").str.contains(pattern)
            for name, pattern in patterns.items()
        }
        conditions[format_special_term("signal", kind)] = pl.any_horizontal(icon_conditions.values())
        conditions.update(icon_conditions)
    return conditions


def _map_lines(column_name: str, line_expression: pl.Expr) -> pl.Expr:
    return pl.col(column_name).str.split("\n").list.eval(line_expression).list.join("\n")


def _normalize_case(texts: pl.Expr) -> pl.Expr:
    return texts.str.to_lowercase().fill_null("")
