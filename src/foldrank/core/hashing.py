"""Stable digests, for cache keys and random seeds."""

import dataclasses
import hashlib
import io
import json
from pathlib import Path

import cloudpickle

_IGNORED_CLASS_ATTRIBUTES = ("__dict__", "__weakref__", "_abc_impl", "__slotnames__")


def compute_digest(*parts: object) -> str:
    """Return 16 hexadecimal digits that depend only on the values of `parts`."""
    return hashlib.sha256(json.dumps(_to_serializable(parts)).encode()).hexdigest()[:16]


def hash_file(path: Path) -> str:
    """Return 16 hexadecimal digits that depend only on the content of `path`."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def try_hash_file(path: Path) -> str | None:
    """Return `hash_file(path)`, or None if `path` is not a readable regular file."""
    try:
        return hash_file(path) if path.is_file() else None
    except OSError:
        return None


def derive_seed(*identity: object) -> int:
    """Return a seed that depends only on `identity` and fits a signed 32-bit integer."""
    return int(compute_digest(*identity), 16) % 2**31


def _to_serializable(value: object) -> object:
    """Convert `value` to JSON types. Dataclass fields with `compare=False`, such as descriptions, are omitted."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list | tuple):
        return [_to_serializable(item) for item in value]
    if isinstance(value, dict):
        return {key if isinstance(key, str) else repr(key): _to_serializable(item) for key, item in value.items()}
    # An estimator is pickled instead, because its class matters as much as its fields.
    is_spec = type(value).__module__.startswith("foldrank.") and not hasattr(value, "get_params")
    if is_spec and dataclasses.is_dataclass(value):
        return [_to_serializable(getattr(value, field.name)) for field in dataclasses.fields(value) if field.compare]
    pickled = io.BytesIO()
    _StablePickler(pickled).dump(value)
    return hashlib.sha256(pickled.getvalue()).hexdigest()


class _StablePickler(cloudpickle.Pickler):
    """Pickler that omits the random id which cloudpickle assigns to classes from scripts and notebooks."""

    def reducer_override(self, obj: object) -> object:
        if isinstance(obj, type) and (obj.__module__ == "__main__" or "<locals>" in obj.__qualname__):
            members = sorted(item for item in vars(obj).items() if item[0] not in _IGNORED_CLASS_ATTRIBUTES)
            return list, (), None, iter([obj.__qualname__, obj.__bases__, members])
        return super().reducer_override(obj)
