"""The container of old Office files: a small file system of sectors, as [MS-CFB] defines it."""

from collections.abc import Iterator, Sequence
from struct import iter_unpack, unpack_from

SIGNATURE = b"\xd0\xcf\x11\xe0"
_NO_SECTOR = 0xFFFFFFFA
_SMALL_SECTOR, _SMALL_STREAM = 64, 4096
_ENTRY = 128


class CompoundFile:
    def __init__(self, content: bytes) -> None:
        self._size = 1 << unpack_from("<H", content, 30)[0]
        if self._size not in (512, 4096):
            raise ValueError("its header is damaged")
        self._sectors = content[self._size :]
        directory, _, _, self._small_table, _, more = unpack_from("<6I", content, 48)
        listed, most = _numbers(content[76:512]), len(content) // self._size
        while more < _NO_SECTOR and len(listed) < most:
            *further, more = _numbers(self._sector(more))
            listed += further
        self._next = _numbers(b"".join(self._sector(n) for n in listed if n < _NO_SECTOR))
        self._entries = self._stream(directory)
        self.names = dict(self._top_level())

    def read(self, name: str) -> bytes:
        start, length = unpack_from("<II", self._entries, self.names[name] + 116)
        if length >= _SMALL_STREAM:
            return self._stream(start)[:length]
        # Small streams share the root entry's stream, and have a table of their own.
        shared = self._stream(unpack_from("<I", self._entries, 116)[0])
        chain = _chain(start, _numbers(self._stream(self._small_table)))
        return b"".join(shared[n * _SMALL_SECTOR : (n + 1) * _SMALL_SECTOR] for n in chain)[:length]

    def _top_level(self) -> Iterator[tuple[str, int]]:
        """Each name with its entry's offset. A workbook embedded in a document lies deeper."""
        waiting, seen = [unpack_from("<I", self._entries, 76)[0]], set()
        while waiting:
            if (entry := waiting.pop()) < _NO_SECTOR and entry not in seen:
                seen.add(entry)
                name, length, left, right = unpack_from("<64sH2xII", self._entries, entry * _ENTRY)
                waiting += [left, right]
                yield name[: length - 2].decode("utf-16-le", "replace").lower(), entry * _ENTRY

    def _sector(self, number: int) -> bytes:
        return self._sectors[number * self._size : (number + 1) * self._size]

    def _stream(self, start: int) -> bytes:
        return b"".join(map(self._sector, _chain(start, self._next)))


def _chain(sector: int, following: Sequence[int]) -> Iterator[int]:
    seen = set()
    while sector < _NO_SECTOR:
        if sector in seen or sector >= len(following):
            raise ValueError("it is cut off or damaged")
        seen.add(sector)
        yield sector
        sector = following[sector]


def _numbers(content: bytes) -> list[int]:
    return [number for (number,) in iter_unpack("<I", content)]
