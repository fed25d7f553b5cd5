import pytest

from sitestack.config import ViewConfig
from sitestack.text.tokenizer import tokenize_texts
from sitestack.views.builder import build_views
from tests.helpers.pages import build_site_pages


@pytest.mark.parametrize("field", ["url", "link_urls", "image_urls", "markup"])
def test_terms_depend_on_neither_scheme_nor_www(field):
    def list_tokens(prefix):
        root = f"{prefix}firm.example"
        html = f'<a href="{root}/shop">Shop</a><img src="{root}/a.png"><form action="{root}/find"></form>'
        pages = build_site_pages({"firm.example": {f"{root}/": f'{html}<script src="{root}/a.js"></script>'}})
        tokens = tokenize_texts(
            build_views(pages, {"view": ViewConfig(fields=(field,))}).views["view"]["text"]
        )
        return tokens.vocabulary.gather(tokens.ids).to_list()

    assert "firm" in list_tokens("http://")
    assert list_tokens("http://") == list_tokens("https://www.") == list_tokens("HTTPS://WWW2.")
