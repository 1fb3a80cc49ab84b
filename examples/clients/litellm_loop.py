import json
import sys

import litellm
from weather import PARAMETERS, QUESTION, get_weather

litellm.suppress_debug_info = True
# For a model that it does not know, LiteLLM imitates a Responses stream from a plain request.
litellm.register_model({"shannon-3": {"litellm_provider": "openai", "supports_native_streaming": True}})
models = {
    "chat": "openai/shannon-3",
    "responses": "openai/responses/shannon-3",
    "messages": "anthropic/shannon-3",
}
tools = [{"type": "function", "function": {"name": "get_weather", "parameters": PARAMETERS}}]
messages = [{"role": "user", "content": QUESTION}]

while True:
    chunks = []
    for chunk in litellm.completion(models[sys.argv[1]], messages, tools=tools, stream=True):
        chunks.append(chunk)
        print(chunk.choices[0].delta.content or "", end="")
    message = litellm.stream_chunk_builder(chunks).choices[0].message
    if not message.tool_calls:
        break
    messages.append(message)
    for call in message.tool_calls:
        result = get_weather(**json.loads(call.function.arguments))
        messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
