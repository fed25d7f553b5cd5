"""A base class that turns positional reads into a seekable stream."""

import io
from typing import Any


class SeekableFile(io.RawIOBase):
    """A read-only raw stream. A subclass provides `size` and `read_at`."""

    size: int
    _position = 0

    def read_at(self, size: int, position: int) -> bytes:
        """Return up to `size` bytes from the offset `position`."""
        raise NotImplementedError

    def readinto(self, buffer: Any) -> int:
        byte_count = min(len(buffer), self.size - self._position)
        data = self.read_at(byte_count, self._position) if byte_count > 0 else b""
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset
        if whence == io.SEEK_CUR:
            position += self._position
        elif whence == io.SEEK_END:
            # Only this case reads `size`, which may send a request. `tell` seeks too, and must not.
            position += self.size
        if position < 0:
            raise OSError("seek before the start of the file")
        self._position = position
        return position

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True
