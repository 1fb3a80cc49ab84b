import asyncio
import sys

from agents import Agent, Runner, function_tool, set_default_openai_api, set_tracing_disabled
from weather import QUESTION, get_weather

set_tracing_disabled(True)  # Traces go to OpenAI, whatever the base URL.
set_default_openai_api({"chat": "chat_completions", "responses": "responses"}[sys.argv[1]])
agent = Agent(name="Forecaster", model="shannon-3", tools=[function_tool(get_weather)])


async def main():
    async for event in Runner.run_streamed(agent, QUESTION).stream_events():
        if event.type == "raw_response_event" and event.data.type == "response.output_text.delta":
            print(event.data.delta, end="")


asyncio.run(main())
