import asyncio
import sys

from pydantic_ai import Agent
from weather import QUESTION, get_weather

models = {
    "chat": "openai-chat:shannon-3",
    "responses": "openai-responses:shannon-3",
    "messages": "anthropic:shannon-3",
}
agent = Agent(models[sys.argv[1]], tools=[get_weather])


async def main():
    async with agent.run_stream(QUESTION) as run:
        async for text in run.stream_text(delta=True, debounce_by=None):
            print(text, end="")


asyncio.run(main())
