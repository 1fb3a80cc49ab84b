import sys

from langchain.agents import create_agent
from langchain_anthropic import ChatAnthropic
from langchain_openai import ChatOpenAI
from weather import QUESTION, get_weather

models = {
    "chat": ChatOpenAI(model="shannon-3"),
    "responses": ChatOpenAI(model="shannon-3", use_responses_api=True),
    "messages": ChatAnthropic(model="shannon-3"),
}
agent = create_agent(models[sys.argv[1]], tools=[get_weather])

for chunk, metadata in agent.stream({"messages": [QUESTION]}, stream_mode="messages"):
    if metadata["langgraph_node"] == "model":
        print(chunk.text, end="")
