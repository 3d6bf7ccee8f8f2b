"""Text that is made to hurt, and the places in an output where it can stand."""

from wire import WITH_BOTH, tools_for, write

TOOLS = tools_for(("f", {"text": "x", "list": ["x"]}))
FILLERS = ["<", "{", "[", " ", "\n", "\\n", "<tool_cal", "</param", '"', "1", "x"]


def openings(format):
    """The start of an output that leads to each place."""
    string, array = write(format, ("f", {"text": "@"})), write(format, ("f", {"list": ["@"]}))
    places = {
        "content": "So.",
        "start": "",
        "name": string[: string.rindex("f", 0, string.index("text"))],
        "string": string.partition("@")[0],
        "array": array.partition("@")[0],
        "after a call": string,
    }
    if format in WITH_BOTH:
        places["reasoning"] = write(format, reasoning="@").partition("@")[0]
    return places
