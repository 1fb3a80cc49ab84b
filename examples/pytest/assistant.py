"""The application under test. The SDK reads the mock's URL and key from the environment."""

import json

from openai import OpenAI

WEATHER_FUNCTION = {
    "name": "get_weather",
    "parameters": {"type": "object", "properties": {"city": {"type": "string"}}},
}


def get_weather(city):
    return f"21 degrees in {city}"


def ask_assistant(question):
    messages = [{"role": "user", "content": question}]
    tools = [{"type": "function", "function": WEATHER_FUNCTION}]
    with OpenAI() as client:
        while True:
            completion = client.chat.completions.create(model="shannon-3", messages=messages, tools=tools)
            message = completion.choices[0].message
            if not message.tool_calls:
                return message.content
            messages.append(message)
            for call in message.tool_calls:
                result = get_weather(**json.loads(call.function.arguments))
                messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
