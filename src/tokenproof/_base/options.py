"""How an option is declared, once. Flags, keywords, help, result.json and advised commands follow from that.

A module that declares options must be quick to import, since `--help` and the first refusals wait for it.
"""

import inspect
import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import (
    TYPE_CHECKING,
    Annotated,
    Any,
    ClassVar,
    Generic,
    Literal,
    Self,
    TypeVar,
    dataclass_transform,
)

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    ValidationError,
    WrapValidator,
)

from tokenproof._base.errors import InputError, flag, look_up

Kind = Literal["file", "folder", "data", "model", "any model", "code", "texts", "study"]
"""What a value names. "any model" may be module:name, and "code" is a list of those."""

Given = TypeVar("Given")
Held = TypeVar("Held")

_BARE_COMMA = re.compile(r",(?! |(?<=\d,)\d{3})")


@dataclass(frozen=True)
class Option:
    """What is declared of an option, beyond its type, default and help."""

    common: bool = False
    """Most users need it, so `--help` shows it."""
    kind: Kind | None = None
    builtin: Collection[str] = ()
    """The names that stand for something of ours, and not for a path."""
    check: Callable[[Any], object] | None = None
    """Raises an InputError for a value that the type alone would let through."""
    decides: bool = True
    """Work that was stored under another value cannot be used."""
    same_as: "type[Settings] | None" = None
    """It means what it does there, and is declared again only for another default."""
    stored: bool = True
    """It is among a result's `settings`."""
    is_source: bool = False


def option(
    default: Any,
    help: str,
    *,
    ge: float | None = None,
    gt: float | None = None,
    le: float | None = None,
    lt: float | None = None,
    **traits: Any,
) -> Any:
    """A plain value. The `traits` are the fields of `Option`."""
    declared = Option(**traits)
    field = Field(default, description=help, exclude=not declared.stored, ge=ge, gt=gt, le=le, lt=lt)
    field.metadata.append(declared)
    return field


def source(help: str, *, default: Any = ..., kw_only: bool = True, **traits: Any) -> Any:
    """Something that a call reads, such as a model. It is held as it was given, and is never dumped."""
    field = Field(default, description=help, kw_only=kw_only, exclude=True)
    field.metadata += [Option(is_source=True, **traits), PlainValidator(_lasting)]
    return field


def _lasting(value: Any) -> Any:
    """A run may start again, and a generator would be empty the second time."""
    return list(value) if isinstance(value, Iterator) else value


def one_of(what: str, known: Collection[str]) -> Callable[[Any], None]:
    def check(value: str | list[str]) -> None:
        for name in _listed(value):
            if not isinstance(name, InMemory):
                look_up(dict.fromkeys(known), name, what)

    return check


class InMemory(str):
    """How settings name an object that was passed from Python. It carries the object along."""

    thing: Any

    @classmethod
    def of(cls, thing: Any, reference: str | None = None) -> Self:
        """A `reference` is the module:name by which the shell found it, and can find it again."""
        name = cls(reference or f"<{name_of_object(thing)} in memory>")
        name.thing = thing
        return name


def name_of_object(thing: Any) -> str:
    return getattr(thing, "__name__", type(thing).__name__).strip("<>")


def is_in_memory(value: Any) -> bool:
    """Of stored settings too, which keep only the name."""
    return isinstance(value, str) and re.fullmatch("<.* in memory>", value) is not None


def live(name: str | None) -> Any:
    """The object, if the name is that of one in memory."""
    return name.thing if isinstance(name, InMemory) else name


def described(given: Any) -> str | None:
    if given is None or isinstance(given, str | os.PathLike):
        return None if given is None else os.fspath(given)
    return str(InMemory.of(type(given[0] if isinstance(given, tuple) and given else given)))


class Converted(Generic[Given, Held]):
    """Tells editors that a keyword takes more than its field then holds. To pydantic it is just `Held`."""

    if TYPE_CHECKING:

        def __get__(self, instance: object, owner: object) -> Held: ...
        def __set__(self, instance: object, value: Given) -> None: ...
    else:

        def __class_getitem__(cls, types):
            return types[1]


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) or callable(value) else value


def _distinct(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, map(str.strip, names))))


def _split_names(value: Any) -> Any:
    """Accept "a,b" and ["a", "b"] alike."""
    if not isinstance(parts := _listed(value), list | tuple):
        return value
    others = [part for part in parts if isinstance(part, InMemory) or not isinstance(part, str)]
    return [*_distinct(name for part in parts if part not in others for name in part.split(",")), *others]


def _split_class_names(value: Any) -> Any:
    """In a list of several, "Sci, Tech" and "1,000 or more" are each one name."""
    if not isinstance(value, list | tuple) or len(value) < 2 or not all(isinstance(x, str) for x in value):
        return _split_names(value)
    return _distinct(name for item in value for name in _BARE_COMMA.split(item))


def _filled(items: list[str]) -> list[str]:
    return _distinct(item for item in items if item.replace(",", "").strip())


def _not_blank(items: list[str]) -> list[str]:
    if items and not _filled(items):
        raise ValueError("it names no word")
    return _filled(items)


def _named(value: Any, as_text: Callable[[Any], Any]) -> Any:
    if isinstance(value, InMemory):
        return value
    return InMemory.of(value) if isinstance(value, Mapping) or callable(value) else as_text(value)


COMMAS = "separated by commas"
"""Marks a list that one flag can give whole."""
FREE_TEXT = "free text"
"""Marks one in which a comma may be part of an item. That is settled once the data has been read."""

AnyPath = str | os.PathLike[str]
Function = Callable[..., Any]
_Words = Annotated[Converted[AnyPath | Sequence[str], list[str]], COMMAS]

Names = Annotated[_Words, BeforeValidator(_split_names)]
ClassNames = Annotated[_Words, BeforeValidator(_split_class_names)]
Phrases = Annotated[_Words, FREE_TEXT, BeforeValidator(_listed), AfterValidator(_filled)]
GatePhrases = Annotated[_Words, FREE_TEXT, BeforeValidator(_listed), AfterValidator(_not_blank)]
"""A blank is refused, since an unset variable in a CI script must not take a gate away."""
Column = Converted[str | int | None, str | None]
PathName = Converted[AnyPath, str]
OptionalPath = Converted[AnyPath | None, str | None]
EXPANDED = AfterValidator(lambda path: path and Path(os.path.expanduser(path)))
OutPath = Annotated[Converted[AnyPath | None, Path | None], EXPANDED]
OR_OBJECT = WrapValidator(_named)
NameOrObject = Annotated[Converted[AnyPath | Mapping[str, Any] | Function, str], OR_OBJECT]
NamesOrObjects = Annotated[
    Converted[Function | Sequence[str | Function], list[Annotated[str, OR_OBJECT]]],
    COMMAS,
    BeforeValidator(_split_names),
]


@dataclass_transform(kw_only_default=True, field_specifiers=(source,))
class Settings(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True
    )
    section: ClassVar[str] = "Options"
    """The heading, in the help, of the options that this very class declares."""

    @classmethod
    def parse(cls, options: Mapping[str, Any]) -> Self:
        """None stands for the default."""
        as_given = {name for name, field in cls.model_fields.items() if field.exclude}
        values = {
            name: os.fspath(value) if isinstance(value, os.PathLike) and name not in as_given else value
            for name, value in options.items()
            if value is not None
        }
        try:
            settings = cls(**values)
        except ValidationError as error:
            raise InputError(cls._refusal(error.errors()[0])) from None
        for name in values:
            if check := cls.option(name).check:
                check(getattr(settings, name))
        return settings

    @classmethod
    def _refusal(cls, problem: Mapping[str, Any]) -> str:
        name = str(problem["loc"][0])
        if problem["type"] == "extra_forbidden":
            return f"Unknown option {name!r}. Choose from: {', '.join(cls.model_fields)}."
        if problem["type"] == "missing":
            return f"{getattr(flag, name)} is required. {cls.model_fields[name].description}"
        return f"{getattr(flag, name)} cannot be {problem['input']!r}. {problem['msg']}."

    @classmethod
    def option(cls, name: str) -> Option:
        return next((one for one in cls.model_fields[name].metadata if isinstance(one, Option)), Option())

    @classmethod
    def declarer(cls, name: str) -> "type[Settings]":
        return next(base for base in cls.__mro__ if name in inspect.get_annotations(base))

    def updated(self, **values: Any) -> Self:
        return self.model_copy(update=values)

    def with_defaults(self, **defaults: Any) -> Self:
        """Fill in the options that the user left open."""
        return self.updated(
            **{name: value for name, value in defaults.items() if getattr(self, name) is None}
        )

    def deciding(self) -> dict[str, Any]:
        """The options that stored work depends on."""
        return {name: value for name, value in self.model_dump().items() if self.option(name).decides}

    def inputs(self) -> dict[str, Any]:
        """What a run reads, by the name of its option."""
        return {name: value for name, value in self if self.option(name).kind and self.option(name).stored}

    def stored(self) -> dict[str, Any]:
        """A result's `settings`, which are enough to repeat its run."""
        inputs = {
            name: list(map(described, given)) or None
            if self.option(name).kind == "code" and isinstance(given, list | tuple)
            else described(given)
            for name, given in self.inputs().items()
        }
        return inputs | self.model_dump(mode="json")

    def given(self) -> list[str]:
        """The stored options that are not at their defaults."""
        fields = type(self).model_fields
        return [name for name, value in self.stored().items() if value != fields[name].default]


def carried_over(values: Mapping[str, Any], source: type[Settings], target: type[Settings]) -> dict[str, Any]:
    """Those of `source`'s plain values that mean the same to `target`, by sharing a declaration."""

    def origin(settings: type[Settings], name: str) -> type[Settings]:
        return settings.option(name).same_as or settings.declarer(name)

    return {
        name: values[name]
        for name, field in source.model_fields.items()
        if name in values and name in target.model_fields and not field.exclude
        if origin(source, name) is origin(target, name)
    }


class Call(Settings):
    """A command's settings, with what it reads and where it writes."""

    command: ClassVar[str]
    also_common: ClassVar[Collection[str]] = ()
    """Shared options that most users of this command need, though those of others do not."""

    out: OutPath = option(None, "The folder for the results.", common=True, stored=False)
    overwrite: bool = option(
        False, "Start afresh: replace the results at --out, and go on from no stopped run.", stored=False
    )
    quiet: bool = option(False, "Show no progress.", stored=False)

    @property
    def finished(self) -> Path | None:
        """The file that only a finished run leaves, and that `overwrite` is needed to replace."""
        return self.out and self.out / "result.json"

    def afresh(self) -> Self:
        """The same call, using no stored work."""
        return self.updated(overwrite=True)

    @classmethod
    def arguments(cls) -> list[str]:
        """The inputs that are given by position."""
        return [name for name, field in cls.model_fields.items() if field.kw_only is False]

    @classmethod
    def spelled(cls, name: str) -> str:
        """Its flag, less the dashes. Each --explainer adds one to `explainers`."""
        return (name.removesuffix("s") if cls.option(name).kind == "code" else name).replace("_", "-")
