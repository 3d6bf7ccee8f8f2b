"""A command group that wraps its summaries in a narrow terminal, instead of truncating them."""

from typing import Any

from typer.core import TyperGroup


class Group(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        commands = (self.get_command(ctx, name) for name in self.list_commands(ctx))
        rows = [(each.name, each.get_short_help_str(limit=200)) for each in commands if each]
        with formatter.section("Commands"):
            formatter.write_dl(rows)
