"""A Python function as an action: its parameters are the call's arguments."""

import functools
import inspect
import typing
from collections.abc import Callable, Collection, Mapping
from inspect import BoundArguments, Parameter
from types import SimpleNamespace
from typing import Any, NamedTuple, ParamSpec

import pydantic

from sayso import _json
from sayso._checker import Args, Checker
from sayso._context import Facts, Fields
from sayso._errors import invalid
from sayso._run import Run
from sayso._simulation import Skipped

P = ParamSpec("P")


class Step(NamedTuple):
    """One call of a plan."""

    action: str
    args: Mapping[str, Any]
    facts: Facts | None = None


def step(guarded: Callable[P, Any], /, *args: P.args, **kwargs: P.kwargs) -> Step:
    """The step that this call of a guarded function will be, with its defaults filled in."""
    guard = getattr(guarded, "_sayso_guard", None)
    if not isinstance(guard, Guard):
        raise TypeError(f"{guarded!r} has no guard; write its step as (action, arguments)")
    owner = (guarded.__self__,) if inspect.ismethod(guarded) else ()
    return Step(guard.action, guard.arguments(guard.bind((*owner, *args), kwargs)), guard.facts)


class Guard:
    def __init__(
        self,
        checker: Checker,
        action: str,
        function: Callable[..., Any],
        omit: Collection[str],
        fields: Fields,
        facts: Facts | None,
    ) -> None:
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError("a generator acts after it has returned; guard the function that it calls")
        self.action, self.facts = action, facts
        self._checker, self._function, self._fields = checker, function, fields
        self._signature = inspect.signature(function)
        parameters = self._signature.parameters
        self._rest = next((name for name, one in parameters.items() if one.kind is one.VAR_KEYWORD), None)
        self._omit = {omit} if isinstance(omit, str) else set(omit)
        if not self._rest and (unknown := self._omit - parameters.keys()):
            raise TypeError(f"omit: the function has no parameter `{min(unknown)}`")
        self._omit |= set(list(parameters)[:1]) & {"self", "cls"}

    def wrap(self) -> Callable[..., Any]:
        def guarded(*args: Any, **kwargs: Any) -> Any:
            bound = self.bind(args, kwargs)
            try:
                with self._run(bound) as run:
                    if run.decision.edited:
                        args, kwargs = self._edit(bound, run.decision.args)
                    run.result = self._function(*args, **kwargs)
                    if inspect.isawaitable(run.result):
                        run.error = TimeoutError()  # It has not ended, so its outcome is unknown.
                    return run.result
            except Skipped as skipped:
                return skipped.stand_in

        async def aguarded(*args: Any, **kwargs: Any) -> Any:
            bound = self.bind(args, kwargs)
            try:
                async with self._run(bound) as run:
                    if run.decision.edited:
                        args, kwargs = self._edit(bound, run.decision.args)
                    run.result = await self._function(*args, **kwargs)
                    return run.result
            except Skipped as skipped:
                return skipped.stand_in

        is_async = any(map(inspect.iscoroutinefunction, (self._function, type(self._function).__call__)))
        wrapper = functools.wraps(self._function)(aguarded if is_async else guarded)
        vars(wrapper)["_sayso_guard"] = self
        return wrapper

    def bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> BoundArguments:
        bound = self._signature.bind(*args, **kwargs)
        if len(bound.arguments) < len(self._signature.parameters):
            bound.apply_defaults()
        return bound

    def arguments(self, bound: BoundArguments) -> Args:
        named = bound.arguments
        if self._rest:
            named = dict(named)
            rest = named.pop(self._rest)
            for name in named.keys() & rest.keys():
                raise invalid(f"the argument `{name}` is there twice")
            named |= rest
        if self._omit:
            return {name: value for name, value in named.items() if name not in self._omit}
        return named

    def _run(self, bound: BoundArguments) -> Run:
        fields = self._checker.scope.get() | self._fields
        return Run(self._checker, self.action, self.arguments(bound), fields)

    def _edit(self, bound: BoundArguments, edit: Args) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """The call with an approver's arguments, converted to the parameters' types."""
        sent, values = self.arguments(bound), dict[str, Any]()
        for name, parameter in self._signature.parameters.items():
            if name in self._omit:
                values[name] = bound.arguments[name]
            elif name == self._rest:
                kept = {key: value for key, value in bound.arguments[name].items() if key in self._omit}
                others = edit.keys() - self._signature.parameters.keys() - self._omit
                values[name] = kept | {key: edit[key] for key in edit if key in others}
            elif name in edit:
                values[name] = edit[name] if edit[name] is sent[name] else self._typed(parameter, edit[name])
            elif parameter.default is parameter.empty and parameter.kind is not parameter.VAR_POSITIONAL:
                raise _json.misfit(f"it needs $.{name}")
        edited = BoundArguments(self._signature, values)
        edited.apply_defaults()
        _json.confirm(self.arguments(edited), edit)
        return edited.args, edited.kwargs

    def _typed(self, parameter: Parameter, value: Any) -> Any:
        kind = Any if parameter.annotation is parameter.empty else parameter.annotation
        try:
            # One at a time, since an omitted parameter's type may exist only for a type checker.
            names = getattr(inspect.unwrap(self._function), "__globals__", {})
            holder = SimpleNamespace(__annotations__={"it": kind})
            kind = typing.get_type_hints(holder, names, include_extras=True)["it"]
            if parameter.kind is parameter.VAR_POSITIONAL:
                kind = tuple[kind, ...]  # type: ignore[valid-type]
            return pydantic.TypeAdapter(kind).validate_python(value, by_name=True)
        except pydantic.ValidationError as error:
            raise _json.misfit(f"$.{parameter.name}: {error.errors()[0]['msg']}") from None
        except (NameError, pydantic.PydanticUserError) as error:
            raise _json.misfit(f"the type of `{parameter.name}` cannot be made from JSON") from error
