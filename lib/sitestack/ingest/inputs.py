"""Expands the input locations of an ingest into files."""

import gzip
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import datetime
from fnmatch import fnmatchcase

from pyarrow import fs

from sitestack.errors import InputError
from sitestack.errors.credentials import redact_location
from sitestack.io import storage
from sitestack.io.http_files import MAX_CONNECTIONS
from sitestack.io.text_files import decode_text
from sitestack.utils.hashing import compute_fingerprint

CRAWL_OUTCOMES_FILE = "crawl-outcomes.csv"

_PATH_LIST_SUFFIXES = (".txt", ".paths", ".lst", ".list", ".paths.gz")
# Indexes, logs and checksums that crawlers write beside their archives.
_SIDECAR_SUFFIX = re.compile(
    r"\.(cdx|cdxj|idx|log|md|md5|sha1|sha256|crc|open|txt|json|ya?ml)(\.gz)?$", re.IGNORECASE
)
# Hidden files, and the markers and temporary output of Hadoop and Databricks jobs.
_HIDDEN_PATH = re.compile(r"/\.|/_(SUCCESS|started|committed|temporary)")
_WILDCARD = re.compile(r"[*?\[]")


@dataclass(frozen=True)
class InputFile:
    """One version of an input file.

    Attributes:
        path: The absolute path or URL, which may contain credentials.
        size: The size in bytes.
        modified_at: The modification time, if it is known.
        fingerprint: Identifies this version. Workspaces store it, so its formula is part of their format.
    """

    path: str
    size: int
    modified_at: datetime | None
    fingerprint: str

    @classmethod
    def from_file_info(cls, path: str, info: fs.FileInfo) -> "InputFile":
        """Return the file at `path`, with a fingerprint of its name and of the size and time in `info`."""
        fingerprint = compute_fingerprint(redact_location(path), info.size, info.mtime_ns)
        return cls(path, info.size, info.mtime, fingerprint)

    @property
    def name(self) -> str:
        """The path without credentials. Workspaces store this, and never `path`."""
        return redact_location(self.path)

    def derive_version(self, *parameters: object) -> "InputFile":
        """Return this file with `parameters` in its fingerprint, so that it is ingested as a new version."""
        return replace(self, fingerprint=compute_fingerprint(self.fingerprint, *parameters))


def get_base_location(path: str, base_url: str | None) -> str:
    """Return the base of the relative paths in the file `path`: `base_url`, or else the file's directory."""
    return storage.make_absolute(base_url) if base_url else path.rpartition("/")[0]


def resolve_relative_path(path: str, base_location: str) -> str:
    """Return `path` under `base_location`, or unchanged if it is absolute or a URL."""
    return path if path.startswith("/") or "://" in path else f"{base_location}/{path}"


def expand_location(location: storage.Location, base_url: str | None = None) -> list[InputFile]:
    """Return the files of `location`: a file, a directory, a glob, or a file that lists such paths.

    `base_url` is the base of a list's relative paths. Raise `InputError` if there is no file.
    """
    path = storage.make_absolute(location)
    if _is_path_list(path):
        # Concurrent, because each path on an object store takes a request.
        with ThreadPoolExecutor(MAX_CONNECTIONS) as pool:
            file_lists = pool.map(_expand_path, _read_path_list(path, base_url))
            files = [file for file_list in file_lists for file in file_list]
    else:
        files = _expand_path(path)
    if not files:
        raise InputError(f"There are no crawl files in {location}.")
    return files


def _is_path_list(path: str) -> bool:
    if not path.lower().endswith(_PATH_LIST_SUFFIXES) or not storage.get_file_info(path).is_file:
        return False
    if not path.lower().endswith(".txt"):
        return True
    # A .txt file with tab-separated columns is a table.
    with storage.open_file(path) as file:
        return b"\t" not in file.read(1 << 16).strip()


def _read_path_list(path: str, base_url: str | None) -> Iterator[str]:
    data = storage.read_bytes(path)
    if path.endswith(".gz"):
        data = gzip.decompress(data)
    base_location = get_base_location(path, base_url)
    for line in decode_text(data, path).splitlines():
        entry = line.strip().strip('"')
        if entry and not entry.startswith("#"):
            yield resolve_relative_path(entry, base_location)


def _expand_path(path: str) -> list[InputFile]:
    info = storage.get_file_info(path)
    if info.is_file:
        return [InputFile.from_file_info(path, info)]
    if info.type == fs.FileType.Directory:
        return [file for file in list_input_files(path) if not _is_sidecar_file(file.path)]
    wildcard = _WILDCARD.search(path)
    directory = path[: wildcard.start()].rpartition("/")[0] if wildcard else ""
    if not wildcard or not storage.is_present(directory):
        raise InputError(f"There is no file or directory {path}.")
    prefix_length = len(directory) + 1
    pattern = path[prefix_length:].split("/")
    candidates = list_input_files(directory, recursive=len(pattern) > 1 or "**" in pattern)
    return [file for file in candidates if _matches_glob(file.path[prefix_length:].split("/"), pattern)]


def _is_sidecar_file(path: str) -> bool:
    return bool(_SIDECAR_SUFFIX.search(path)) or path.endswith((f"/{CRAWL_OUTCOMES_FILE}", "/report.html"))


def _matches_glob(segments: list[str], pattern: list[str]) -> bool:
    """Return whether the leading path `segments` match those of `pattern`, in which ** is any number."""
    if not pattern or not segments:
        return not pattern
    if pattern[0] == "**":
        return _matches_glob(segments, pattern[1:]) or _matches_glob(segments[1:], pattern)
    return fnmatchcase(segments[0], pattern[0]) and _matches_glob(segments[1:], pattern[1:])


def list_input_files(directory: str, recursive: bool = True) -> list[InputFile]:
    """Return the files in `directory`, and below it if `recursive`, sorted by path.

    Hidden files and Delta tables are excluded, so a workspace inside a crawl's directory is not an input.
    """
    file_infos = storage.list_file_infos(directory, recursive)
    delta_tables = tuple(path.partition("_delta_log/")[0] for path in file_infos if "/_delta_log/" in path)
    return [
        InputFile.from_file_info(directory + path, file_infos[path])
        for path in sorted(file_infos)
        if not _HIDDEN_PATH.search(path) and not path.startswith(delta_tables)
    ]
