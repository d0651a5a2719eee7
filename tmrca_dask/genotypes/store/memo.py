"""What a process has lately read of any store, within a bound. Threads share it."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

Value = TypeVar("Value")

MEMO_BYTES = 160 << 20


class _Memo:
    """The least recently used values go first."""

    def __init__(self) -> None:
        self._entries: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()
        self._bytes = 0
        self._lock = threading.Lock()

    def get(self, key: Hashable, make: Callable[[], Value]) -> Value:
        with self._lock:
            if key in self._entries:
                self._entries.move_to_end(key)
                return self._entries[key][0]
        return self.put(key, make())

    def drop(self, key: Hashable) -> None:
        with self._lock:
            self._bytes -= self._entries.pop(key, (None, 0))[1]

    def put(self, key: Hashable, value: Value) -> Value:
        size = _size_bytes(value)
        with self._lock:
            self._bytes += size - self._entries.pop(key, (None, 0))[1]
            self._entries[key] = value, size
            while self._bytes > MEMO_BYTES and len(self._entries) > 1:
                self._bytes -= self._entries.popitem(last=False)[1][1]
        return value


def _size_bytes(value: Any) -> int:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, tuple | list):
        # A long sequence holds values of one kind.
        if len(value) > 8 and not hasattr(value, "_fields"):
            return len(value) * _size_bytes(value[0])
        return sum(map(_size_bytes, value))
    return 64 + (len(value) if isinstance(value, bytes | str) else getattr(value, "nbytes", 0))


memo = _Memo()
