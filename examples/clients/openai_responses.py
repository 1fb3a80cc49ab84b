import json

from openai import OpenAI
from weather import PARAMETERS, QUESTION, get_weather

client = OpenAI()
tools = [{"type": "function", "name": "get_weather", "parameters": PARAMETERS}]
items = [{"role": "user", "content": QUESTION}]

while True:
    with client.responses.stream(model="shannon-3", input=items, tools=tools) as stream:
        for event in stream:
            if event.type == "response.output_text.delta":
                print(event.delta, end="")
        output = stream.get_final_response().output
    calls = [item for item in output if item.type == "function_call"]
    if not calls:
        break
    items += output
    for call in calls:
        result = get_weather(**json.loads(call.arguments))
        items.append({"type": "function_call_output", "call_id": call.call_id, "output": result})
