"""The registry of input readers.

To support another file format, subclass `InputReader` in a new module and add its path to `READERS`.
"""

from collections.abc import Iterator

from sitestack.datasets.tables.formats import DEFAULT_TABLE_OPTIONS, TableOptions
from sitestack.ingest.inputs import InputFile
from sitestack.ingest.readers.archives import ArchiveReader
from sitestack.ingest.readers.base import FileSplit, InputReader, ReadOptions
from sitestack.io.input_files import open_input
from sitestack.utils.imports import import_class
from sitestack.web.captures import ReadResult

# The first reader that accepts a file reads it.
READERS = [
    "sitestack.ingest.readers.parquet.ParquetReader",
    "sitestack.ingest.readers.table_files.TableFileReader",
]
_FALLBACK_READER = ArchiveReader()
_FIRST_BYTE_COUNT = 512


def find_reader(path: str, first_bytes: bytes | None = None) -> InputReader:
    """Return the first of `READERS` that accepts `path` and `first_bytes`, or else the archive reader."""
    for class_path in READERS:
        reader: InputReader = import_class(class_path)()
        if reader.accepts_file(path, first_bytes):
            return reader
    return _FALLBACK_READER


def apply_table_options(file: InputFile, table_options: TableOptions) -> InputFile:
    """Return `file` with any non-default `table_options` in its fingerprint, if its reader uses them."""
    if table_options != DEFAULT_TABLE_OPTIONS and find_reader(file.path).uses_table_options:
        return file.derive_version(table_options.encoding, table_options.sheet)
    return file


def read_split(split: FileSplit, options: ReadOptions) -> Iterator[ReadResult]:
    """Open the file of `split`, and yield the results of its reader under `options`."""
    with open_input(split.file.path) as stream:
        reader = find_reader(split.file.path, stream.read(_FIRST_BYTE_COUNT))
        stream.seek(0)
        yield from reader.read_split(stream, split, options)
