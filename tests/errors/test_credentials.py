import pytest

from sitestack.errors.credentials import redact_location, redact_text, strip_page_credentials


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://me:p@ss@host.example:8080/a.warc", "https://host.example:8080/a.warc"),
        ("https://TOKEN@host.example/a.warc", "https://host.example/a.warc"),
        ("s3://KEY:se/cr+et@bucket/a.warc", "s3://bucket/a.warc"),
        (
            "https://host.example/a.warc?X-Amz-Credential=a%2Fb&X-Amz-Signature=1",
            "https://host.example/a.warc",
        ),
        ("https://host.example/a.warc?sv=2024-01-01&se=2027-01-01&sig=abc%3D", "https://host.example/a.warc"),
        ("https://host.example/get?id=17&token=abc", "https://host.example/get?id=17"),
        ("https://host.example:8080/@firm/a.warc", "https://host.example:8080/@firm/a.warc"),
        ("abfss://container@account.example/a.warc", "abfss://container@account.example/a.warc"),
        ("s3://bucket/part-?.warc", "s3://bucket/part-?.warc"),
        ("/data/what?x=secret.warc", "/data/what?x=secret.warc"),
    ],
)
def test_stored_location_has_no_credentials(url, expected):
    assert redact_location(url) == expected


def test_an_unknown_query_value_is_redacted():
    assert "SECRET" not in redact_location("https://host.example/get?k=SECRET0")


def test_different_query_values_stay_distinct():
    first, second = (redact_location(f"https://host.example/get?k=SECRET{index}") for index in range(2))
    assert first != second


def test_redaction_is_idempotent():
    redacted_url = redact_location("https://host.example/get?k=SECRET0")
    assert redact_location(redacted_url) == redacted_url


def test_urls_inside_a_message_are_redacted():
    message = (
        "Can't open https://me:pw@host.example/a?sig=1: retries exceeded with url: /a?sig=1 (reset). Why?"
    )
    assert (
        redact_text(message)
        == "Can't open https://host.example/a: retries exceeded with url: /a (reset). Why?"
    )


def test_a_page_url_keeps_its_non_secret_parameters():
    assert (
        strip_page_credentials("https://me:pw@a.example/?page=shop&token=1") == "https://a.example/?page=shop"
    )
    assert strip_page_credentials("https://a.example/?s=pumps&st=1") == "https://a.example/?s=pumps&st=1"
