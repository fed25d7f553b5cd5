from sitestack.views.attachments import IMAGE_READINGS
from sitestack.views.unit_texts import list_unit_text_attachments
from tests.helpers.pages import attach_rows, build_site_pages

PAGES_BY_SITE = {site: {f"http://{site}/": "Home", f"http://{site}/x": "More"} for site in ("a.pl", "b.pl")}


def test_attached_rows_are_read_once_and_sites_without_rows_are_skipped():
    rows = [("http://b.pl/1.png", "eng", "Sale"), ("http://b.pl/2.png", "eng", "Order")]
    pages = attach_rows(build_site_pages(PAGES_BY_SITE), IMAGE_READINGS, "b.pl", rows)
    assert IMAGE_READINGS.read_rows(pages).rows() == rows


def test_missing_attachment_reads_as_an_empty_frame_with_its_columns():
    rows = IMAGE_READINGS.read_rows(build_site_pages(PAGES_BY_SITE))
    assert rows.is_empty()
    assert rows.columns == ["source", "reader", "value"]


def test_two_spellings_of_a_unit_column_share_one_attachment():
    assert len(list_unit_text_attachments(["Main activity", "main_activity", "Name"])) == 2
