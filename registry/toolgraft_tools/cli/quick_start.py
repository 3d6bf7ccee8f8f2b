"""Keeps typer from validating values that need no conversion.

Recent versions import pydantic for that, which would be a quarter of the time of `which`.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, get_type_hints

from typer.core import TyperCommand


class QuickCommand(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        return without_validation(super().get_params(ctx), self.callback)


def without_validation(parameters: list[Any], function: Any) -> list[Any]:
    types = get_type_hints(function)
    for each in parameters:
        if "process_value" not in vars(each):
            is_text = types.get(each.name) in (str, list[str] | None) and each.callback is None
            each.process_value = partial(_process, each.process_value, is_text, each.required)
    return parameters


def _process(
    validate: Callable[[Any, Any], Any], is_text: bool, is_required: bool, ctx: Any, value: Any
) -> Any:
    is_final = not is_required if value is None else is_text and isinstance(value, str | list)
    return value if is_final else validate(ctx, value)
