"""Gives values that meet, after a branch or round a loop, one form that can pass through `scf`.

A value is first frozen into a tree. `unify` turns two trees into a template, in which a hole (a
tile or array without a name) stands wherever they differ. `flatten` lists what fills the holes on
one path, and `thaw` makes a value from the template and the results of the `scf` op.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from .._dtypes import bool_
from .context import Context
from .memory import allocate, make_view
from .numbers import all_plain, arithmetic_type, dtype_of, is_float, shared_type
from .shapes import coerce, common_shape
from .values import (
    ABSENT,
    CLASH,
    Array,
    List,
    Range,
    Slot,
    Span,
    Tile,
    Unset,
    Value,
    describe,
    is_number,
    shape_of,
)

Leaf = Tile | Array


@dataclass(frozen=True, eq=False)
class Node:
    """A container. Two can merge if their kinds are equal."""

    kind: tuple[Value, ...]
    children: tuple[Value, ...]
    origin: Value = None
    """The container itself, as long as every path holds that very one."""


def freeze(value: Value, read: Callable[[Slot], Value] = lambda slot: slot.value) -> Value:
    """The tree of a value, with its lists' contents as `read` finds them."""
    kind: tuple[Value, ...]
    match value:
        case Unset():
            return freeze(value.hidden, read)
        case List():
            items = read(value.slot)
            if isinstance(items, Unset):
                return CLASH
            kind, children = (List, len(items)), items
        case tuple():
            kind, children = (type(value), len(value)), value
        case dict():
            kind, children = (dict, *value), tuple(value.values())
        case Span():
            kind, children = (Span, value.size), (value.start,)
        case Range():
            kind, children = (Range, value.backwards), (value.start, value.stop, value.step)
        case _:
            return value
    trees = tuple(freeze(child, read) for child in children)
    return CLASH if any(tree is CLASH for tree in trees) else Node(kind, trees, value)


def thaw(template: Value, refs: Iterator[str]) -> Value:
    """The value that a template stands for, with its holes named by `refs`."""
    if not isinstance(template, Node):
        return replace(template, ref=next(refs)) if _is_hole(template) else template
    if template.origin is not None:
        return template.origin
    children = tuple(thaw(child, refs) for child in template.children)
    kind, *details = template.kind
    if kind is dict:
        return dict(zip(details, children, strict=True))
    if kind in (Span, Range):
        return kind(*children, *details)
    return List(children) if kind is List else getattr(kind, "_make", tuple)(children)


def _is_hole(value: Value) -> bool:
    return isinstance(value, Leaf) and not value.ref


def same(a: Value, b: Value) -> bool:
    """Whether two trees or templates are interchangeable."""
    if a is b or type(a) is not type(b):
        return a is b
    if isinstance(a, Node):
        return a.kind == b.kind and a.origin is b.origin and all(map(same, a.children, b.children))
    if isinstance(a, float):
        return repr(a) == repr(b)
    return isinstance(a, Tile | Array | int | str | np.dtype) and bool(a == b)


def open_up(tree: Value, constants: bool) -> Value:
    """A template with a hole for each run-time value, and for each number too if `constants`."""
    if isinstance(tree, Node):
        return Node(tree.kind, tuple(open_up(child, constants) for child in tree.children))
    if isinstance(tree, Array):
        return replace(tree, ref="", whole=False)
    if isinstance(tree, Tile):
        return replace(tree, ref="")
    return Tile("", dtype_of(tree), plain=True) if constants and is_number(tree) else tree


def unify(a: Value, b: Value) -> Value:
    """The template that two trees both fit, or CLASH."""
    if a is ABSENT or b is ABSENT:
        return open_up(b if a is ABSENT else a, constants=False)
    if isinstance(a, Node) and isinstance(b, Node):
        if a.origin is not None and a.origin is b.origin:
            return a
        children = tuple(map(unify, a.children, b.children))
        if a.kind != b.kind or any(child is CLASH for child in children):
            return CLASH
        return Node(a.kind, children)
    if same(a, b):
        return a
    if isinstance(a, Array) and isinstance(b, Array):
        if (a.dtype, a.rank, a.shared) != (b.dtype, b.rank, b.shared):
            return CLASH
        extents = a.extents if a.extents == b.extents else None
        return Array("", a.dtype, a.rank, a.shared, extents, a.may_be_empty or b.may_be_empty)
    if isinstance(a, Tile | int | float) and isinstance(b, Tile | int | float):
        shape = common_shape([shape_of(a), shape_of(b)])
        if shape is None:
            return CLASH
        dtype = shared_type((a, b))
        # A constant may take the other's dtype only within its own kind, or a wider one.
        for own in dtype_of(a), dtype_of(b):
            if (is_float(own) and not is_float(dtype)) or (own != bool_ and dtype == bool_):
                dtype = arithmetic_type((a, b))
        return Tile("", dtype, shape, all_plain((a, b)))
    return CLASH


def holes(template: Value) -> list[Leaf]:
    """The holes of a template, in order."""
    if isinstance(template, Node):
        return [hole for child in template.children for hole in holes(child)]
    return [template] if _is_hole(template) else []


def flatten(cx: Context, template: Value, tree: Value) -> list[Leaf]:
    """What fills each hole, converted to its type. Any value will do for an absent tree."""
    if isinstance(template, Node):
        if template.origin is not None:
            return []
        children = [ABSENT] * len(template.children) if tree is ABSENT else tree.children
        pairs = zip(template.children, children, strict=True)
        return [leaf for hole, child in pairs for leaf in flatten(cx, hole, child)]
    if not _is_hole(template):
        return []
    if isinstance(template, Tile):
        return [coerce(cx, 0 if tree is ABSENT else tree, template.dtype, template.shape)]
    array: Array = _any_array(cx, template) if tree is ABSENT else tree
    if array.whole or array.rank > template.rank:
        array = make_view(cx, array, [0] * (array.rank - template.rank))
    return [array]


def _any_array(cx: Context, model: Array) -> Array:
    if model.shared:
        return allocate(cx, (1,) * (model.rank or 1), model.dtype)
    return next(a for a in cx.arrays if a.dtype == model.dtype and a.rank >= model.rank)


def describe_tree(tree: Value) -> str:
    """A noun phrase for a tree or template, for a message about a clash."""
    if not isinstance(tree, Node):
        return describe(tree)
    kind, *details = tree.kind
    if kind is Span:
        return f"a span of {details[0]}"
    shown = [describe_tree(child) for child in tree.children[:4]] + ["..."] * (
        len(tree.children) > 4
    )
    return f"a {kind.__name__.lower()} ({', '.join(shown)})"
