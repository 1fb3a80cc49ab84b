"""The question and the tool that the Python recipes share."""

QUESTION = "What is the weather in Madrid?"
PARAMETERS = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}


def get_weather(city: str) -> str:
    """Look up the weather in a city."""
    return f"21 °C in {city}"
