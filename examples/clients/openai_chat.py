from openai import OpenAI
from weather import PARAMETERS, QUESTION, get_weather

client = OpenAI()
parameters = {**PARAMETERS, "additionalProperties": False}
tools = [{"type": "function", "function": {"name": "get_weather", "parameters": parameters, "strict": True}}]
messages = [{"role": "user", "content": QUESTION}]

while True:
    with client.chat.completions.stream(model="shannon-3", messages=messages, tools=tools) as stream:
        for event in stream:
            if event.type == "content.delta":
                print(event.delta, end="")
        message = stream.get_final_completion().choices[0].message
    if not message.tool_calls:
        break
    messages.append(message)
    for call in message.tool_calls:
        result = get_weather(**call.function.parsed_arguments)
        messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
