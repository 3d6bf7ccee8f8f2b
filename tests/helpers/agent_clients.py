"""One agent loop for each real client. Each takes a `Task`, and returns the final answer.

The frameworks take seconds to import, so each function imports its own.
"""

import asyncio
import json

import anthropic
import openai

from toolgraft_tools.compat.client import MODEL_NAME

MAX_TURNS = 4
NO_TELEMETRY = {
    "ANTHROPIC_OPEN_TELEMETRY": "false",
    "DO_NOT_TRACK": "1",
    "LANGCHAIN_TRACING": "false",
    "LANGCHAIN_TRACING_V2": "false",
    "LANGSMITH_TRACING": "false",
    "LANGSMITH_TRACING_V2": "false",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "OTEL_SDK_DISABLED": "true",
    "PYDANTIC_AI_NO_BANNER": "1",
    "PYDANTIC_AI_NO_VERSION_CHECK": "1",
}


def openai_client(task):
    return openai.OpenAI(**task.connection(openai.DefaultHttpxClient, "/v1"))


def async_openai_client(task):
    return openai.AsyncOpenAI(**task.connection(openai.DefaultAsyncHttpxClient, "/v1"))


def _chat_loop(task, next_message):
    """The loop of OpenAI's guide, which also tells the model about arguments that it cannot use."""
    messages = [{"role": "user", "content": task.prompt}]
    tools = [{"type": "function", "function": task.declaration}]
    with openai_client(task) as client:
        for _ in range(MAX_TURNS):
            request = {"model": MODEL_NAME, "messages": messages, "tools": tools}
            messages.append(message := next_message(client.chat.completions, request))
            if not message.get("tool_calls"):
                return message.get("content")
            for call in message["tool_calls"]:
                try:
                    result = task.tool(**json.loads(call["function"]["arguments"]))
                except (ValueError, TypeError) as error:
                    result = f"Error: {error}"
                messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
    raise RuntimeError("too many turns")


def openai_loop(task):
    def next_message(completions, request):
        if not task.streams:
            return completions.create(**request).choices[0].message.to_dict()
        content, calls = "", {}
        for chunk in completions.create(**request, stream=True):
            for delta in (choice.delta for choice in chunk.choices):
                content += delta.content or ""
                for part in delta.tool_calls or ():
                    empty = {"id": part.id, "function": {"name": "", "arguments": ""}}
                    function = calls.setdefault(part.index, empty)["function"]
                    for key in function:
                        function[key] += getattr(part.function, key, None) or ""
        listed = [{"type": "function", **call} for call in calls.values()]
        return {"role": "assistant", "content": content} | ({"tool_calls": listed} if calls else {})

    return _chat_loop(task, next_message)


def openai_helper(task):
    def next_message(completions, request):
        with completions.stream(**request) as stream:
            return stream.get_final_completion().choices[0].message.to_dict(exclude_none=True)

    return _chat_loop(task, next_message)


def anthropic_runner(task):
    with anthropic.Anthropic(**task.connection(anthropic.DefaultHttpxClient)) as client:
        message = client.beta.messages.tool_runner(
            model=MODEL_NAME,
            max_tokens=1000,
            messages=[{"role": "user", "content": task.prompt}],
            tools=[anthropic.beta_tool(task.tool)],
            stream=task.streams,
            max_iterations=MAX_TURNS,
            thread=False,  # or it sends only the new messages, and the engines keep no history
        ).until_done()
    return "".join(block.text for block in message.content if block.type == "text")


def anthropic_loop(task):
    """It runs every `tool_use` block whose input fits the schema, whatever the stop reason."""
    tool, messages = anthropic.beta_tool(task.tool), [{"role": "user", "content": task.prompt}]
    request = {"model": MODEL_NAME, "max_tokens": 1000, "tools": [tool.to_dict()]}
    with anthropic.Anthropic(**task.connection(anthropic.DefaultHttpxClient)) as client:
        for _ in range(MAX_TURNS):
            if task.streams:
                with client.messages.stream(**request, messages=messages) as stream:
                    blocks = stream.get_final_message().content
            else:
                blocks = client.messages.create(**request, messages=messages).content
            results = []
            for block in (each for each in blocks if each.type == "tool_use"):
                try:
                    result = {"content": tool.call(block.input)}
                except ValueError as error:
                    result = {"content": f"Error: {error}", "is_error": True}
                results.append({"type": "tool_result", "tool_use_id": block.id, **result})
            if not results:
                return "".join(block.text for block in blocks if block.type == "text")
            messages.append({"role": "assistant", "content": blocks})
            messages.append({"role": "user", "content": results})
    raise RuntimeError("too many turns")


def pydantic_ai(task):
    from pydantic_ai import Agent, Tool
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    async def read_events(context, events):
        async for _ in events:
            pass

    async def run():
        async with async_openai_client(task) as client:
            model = OpenAIChatModel(MODEL_NAME, provider=OpenAIProvider(openai_client=client))
            agent = Agent(model, tools=[Tool(task.tool, strict=False)])
            handler = read_events if task.streams else None
            return (await agent.run(task.prompt, event_stream_handler=handler)).output

    return asyncio.run(run())


def langchain(task, invokes_again=False):
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI

    options = task.connection(openai.DefaultHttpxClient, "/v1")
    with options["http_client"]:
        model = ChatOpenAI(model=MODEL_NAME, streaming=task.streams, **options)
        agent = create_agent(model, [task.tool]).with_config(recursion_limit=2 * MAX_TURNS)
        state = agent.invoke({"messages": [{"role": "user", "content": task.prompt}]})
        if invokes_again and state["messages"][-1].invalid_tool_calls:
            state = agent.invoke(state)
    return state["messages"][-1].content


def _agents_sdk(task, model_class):
    import agents

    agents.set_tracing_disabled(True)
    agents.set_trace_processors([])

    async def run():
        async with async_openai_client(task) as client:
            agent = agents.Agent(
                name="writer",
                model=getattr(agents, model_class)(MODEL_NAME, client),
                tools=[agents.function_tool(task.tool, strict_mode=False)],
            )
            if not task.streams:
                result = await agents.Runner.run(agent, task.prompt, max_turns=MAX_TURNS)
                return result.final_output
            result = agents.Runner.run_streamed(agent, task.prompt, max_turns=MAX_TURNS)
            async for _ in result.stream_events():
                pass
            return result.final_output

    return asyncio.run(run())


def agents_chat(task):
    return _agents_sdk(task, "OpenAIChatCompletionsModel")


def agents_responses(task):
    return _agents_sdk(task, "OpenAIResponsesModel")
