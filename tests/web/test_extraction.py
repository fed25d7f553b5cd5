import random
from html import unescape
from html.entities import html5

import pytest
from selectolax.lexbor import LexborHTMLParser

from sitestack.ingest.schema import HTML_ONLY_FIELDS
from sitestack.utils.lines import split_lines
from sitestack.web.html.extraction import extract_html_page


def extract_fields(html):
    """Return the fields of the page `html`, with line-separated fields split into lists."""
    return {
        name: split_lines(value) if name in HTML_ONLY_FIELDS else value
        for name, value in extract_html_page(html).items()
    }


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ("<p>a</p><p>b</p>", "a\nb"),
        ("<b>S</b>hop <a href=/>now</a>!", "Shop now!"),
        ("<a href=/a>One</a><a href=/b>Two</a>", "One Two"),
        ("a<br>b<script>c</script><style>d</style><!-- e -->", "a\nb"),
        ("<table><tr><td>x &amp;\n y<td>z", "x & y\nz"),
        ("<title/><p>XHTML", "XHTML"),
        ("<svg><title>icon</title><text>x</text><p>Left open", "Left open"),
        ("<frameset><frame src=a></frameset>Get a browser", ""),
        ("1 < 2 <3 <p title='>'>a<p title='cut off", "1 < 2 <3\na"),
    ],
)
def test_visible_text_is_extracted(html, expected):
    assert extract_html_page(html.encode())["text"] == expected


@pytest.fixture
def company_page():
    return extract_fields(
        """<html lang=en><title> Nasza  firma </title><meta name=Description content="Meble">
        <meta property=og:type content=product><meta http-equiv=refresh content="0; URL='/pl'">
        <script src="//cdn.example/shop.js?v=1"></script><h1 class="top big">Witamy</h1>
        <a href="/koszyk"><img src="cart.png" alt="Koszyk"></a><a href="http://[bad">Zły</a>
        <iframe src="/map"></iframe><input type=password name=haslo>
        <p>Jesteśmy firmą rodzinną, która od wielu lat produkuje meble na zamówienie.""".encode()
    )


def test_markup_terms_are_extracted(company_page):
    assert set(company_page["markup"]) == {
        *("meta:description", "og:type:product", "script:cdn.example/shop.js"),
        *("input:password", "field:haslo", "class:top", "class:big"),
    }


def test_content_fields_are_extracted(company_page):
    for name in ("markup", "base_url", "digest", "text", "role", "leads_to"):
        del company_page[name]
    assert company_page == {
        "title": "Nasza firma",
        "description": "Meble",
        "headings": ["Witamy"],
        "language": "pl",
        "link_labels": ["Koszyk", "Zły"],
        "link_urls": ["/koszyk", "http://[bad"],
        "image_alts": ["Koszyk"],
        "image_urls": ["cart.png"],
        "icons": [],
        "refresh_url": "/pl",
        "frame_urls": ["/map"],
    }


def generate_fragment(choose, depth):
    """Return random, properly nested HTML of up to `depth` levels, in varied token syntax."""
    word = choose(
        ["łódź", "a&amp;b", "x &lt y", "1 < 2", "&#x4e2d;&#150;", "&notit;", "a\xa0b", "-->", "日本"]
    )
    url = choose(["/a", "/b?x=1&copy=2", "/c?x&amp;y", "/é"])
    value = choose([f"={url}", f' = "{url}"', f"='{url}' HREF=later"])
    attributes = choose(
        ["", " class='x  y'", " class=y", " CLASS='é&amp;\nz'", ' data-x="</div>"', "\nhidden", " a='\"' / b"]
    )
    if not depth or choose([True, False, False]):
        return choose(
            [
                f" {word} ",
                f" <A{attributes} Href{value}>{word}</a> ",
                f"<img{attributes} alt='{word}' src{value}>",
                f"<!--{choose(['', '<p>no', ' > no - -> '])}{choose(['-->', '--!>'])}",
                choose(["<!-->", "<?php no ?>", "<![if no]>", "<br/>", "</ no>"]),
                f"<script>{choose(['a<b', '</p>no', '</scripts>', '<!--<script></script>no-->'])}</SCRIPT >",
                "<style>a>b{}</p>no</style><template><a href=/no>no</a></template>",
            ]
        )
    tag = choose(["div", "SPAN", "section", "b", "my-widget"])
    children = "".join(generate_fragment(choose, depth - 1) for _ in range(choose(range(5))))
    return f"<{tag}{attributes}>{children}</{tag.lower()}>"


def test_extracted_fields_match_lexbor():
    choose = random.Random(0).choice
    for _ in range(500):
        html = "<body>" + "".join(generate_fragment(choose, 3) for _ in range(4))
        page = extract_fields(html.encode())
        tree = LexborHTMLParser(html)
        tree.strip_tags(["script", "style", "template"])
        assert page["text"].split() == tree.body.text().split(), html
        assert page["link_urls"] == [link.attrs["href"] for link in tree.css("a")], html
        assert page["link_labels"] == [" ".join(link.text().split()) for link in tree.css("a")], html
        assert page["image_urls"] == [image.attrs["src"] for image in tree.css("img")], html
        class_names = (name for node in tree.css("[class]") for name in node.attrs["class"].split())
        assert page["markup"] == [f"class:{name}" for name in dict.fromkeys(class_names)], html


def test_character_references_match_html_unescape():
    code_points = [*range(32, 127), *range(128, 300), 0, 0xD800, 0x1F600, 0x110000, 10**30]
    decimal = [f"#{code_point};" for code_point in code_points]
    hexadecimal = [f"#X{code_point:x}" for code_point in code_points]
    references = [*html5, *decimal, *hexadecimal, "#", "#x;", "nothing;"]
    text = " ".join(f"[&{reference}]" for reference in references)
    assert extract_html_page(text.encode())["text"].split() == unescape(text).split()


@pytest.fixture(scope="module")
def fuzzed_pages():
    choose = random.Random(1).choice
    fragments = b"""< > </ <a <A </a> <h1> </h2> <img <svg> </svg> <title> <script> </script <template>
        <frame <!-- --> / = " ' href= alt= src= class= & &# &#x &amp &#10; ;
        \0 \xc2 \xe2\x80 \xff \xe2\x80\xa8 word""".split()
    fragments += [b" ", b" ", b"\n"]
    return [
        extract_fields(b"".join(choose(fragments) for _ in range(choose(range(40))))) for _ in range(3000)
    ]


def test_parallel_lists_have_equal_lengths_for_arbitrary_bytes(fuzzed_pages):
    for page in fuzzed_pages:
        assert len(page["link_labels"]) == len(page["link_urls"])
        assert len(page["image_alts"]) == len(page["image_urls"])


def test_markup_terms_have_a_prefix_for_arbitrary_bytes(fuzzed_pages):
    for page in fuzzed_pages:
        assert all(":" in term for term in page["markup"])
