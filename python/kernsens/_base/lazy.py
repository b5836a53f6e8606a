"""A value that is computed on first use, since many callers never ask for it."""

from collections.abc import Callable
from typing import Generic, TypeVar

from kernsens._base.blas import serial_blas

T = TypeVar("T")


class Lazy(Generic[T]):
    """The function must be pure: two threads may then both compute it, harmlessly."""

    _value: T

    def __init__(self, function: Callable[[], T] | None) -> None:
        self._function = function

    @classmethod
    def of(cls, value: T) -> "Lazy[T]":
        lazy = cls(None)
        lazy._value = value
        return lazy

    def get(self) -> T:
        if function := self._function:
            with serial_blas():
                self._value, self._function = function(), None  # which lets go of the runs
        return self._value

    def __reduce__(self) -> tuple[Callable[[T], "Lazy[T]"], tuple[T]]:
        """A pickle holds the value, and nothing that it was computed from."""
        return Lazy.of, (self.get(),)

    def __deepcopy__(self, memo: dict[int, object]) -> "Lazy[T]":
        """Nothing changes the value, so copies may share it and its computation."""
        return self
