from anthropic import Anthropic
from weather import PARAMETERS, QUESTION, get_weather

client = Anthropic()
tools = [{"name": "get_weather", "input_schema": PARAMETERS}]
messages = [{"role": "user", "content": QUESTION}]

while True:
    with client.messages.stream(model="shannon-3", max_tokens=1024, messages=messages, tools=tools) as stream:
        for text in stream.text_stream:
            print(text, end="")
        message = stream.get_final_message()
    if message.stop_reason != "tool_use":
        break
    results = [
        {"type": "tool_result", "tool_use_id": block.id, "content": get_weather(**block.input)}
        for block in message.content
        if block.type == "tool_use"
    ]
    messages += [{"role": "assistant", "content": message.content}, {"role": "user", "content": results}]
