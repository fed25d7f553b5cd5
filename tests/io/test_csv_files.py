import csv
import io

import pyarrow as pa

from sitestack.io.csv_files import serialize_csv


def test_no_cell_or_column_name_is_a_formula():
    cells = ["=1+1", " @SUM(A1)", "+48 22 123", "-5", 'a,"b"\nc', "01.10"]
    csv_text = serialize_csv(pa.table({"=head": cells, "list": [["=x"]] * 6})).decode()
    rows = list(csv.reader(io.StringIO(csv_text)))
    assert [row[0] for row in rows] == ["'=head", "'=1+1", "' @SUM(A1)", "'+48 22 123", *cells[3:]]
    assert rows[1][1] == '["=x"]'
