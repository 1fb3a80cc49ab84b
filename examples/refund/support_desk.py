"""The application under test: a triage agent that hands off to a refund agent."""

import json
from uuid import uuid4

from openai import AsyncOpenAI

#: For each agent, its tools and their string parameters.
AGENTS = {
    "triage": {"transfer_to_refunds": []},
    "refund": {
        "get_order": ["order_id"],
        "get_customer": ["order_id"],
        "create_ticket": ["order_id"],
        "issue_refund": ["ticket_id"],
    },
}


def build_tool(name, parameter_names):
    properties = {parameter_name: {"type": "string"} for parameter_name in parameter_names}
    parameters = {"type": "object", "properties": properties, "required": parameter_names}
    return {"type": "function", "function": {"name": name, "parameters": parameters}}


class SupportDesk:
    def __init__(self):
        self.tickets = []
        self.refunds = []

    def get_order(self, order_id):
        return {"id": order_id, "total": 40}

    def get_customer(self, order_id):
        return {"name": "Ada"}

    def create_ticket(self, order_id):
        self.tickets.append(f"T-{uuid4().hex}")
        return {"ticket": {"id": self.tickets[-1]}}

    def issue_refund(self, ticket_id):
        self.refunds.append(ticket_id)
        return {"status": "refunded"}

    async def run_agent(self, question, agent="triage"):
        messages = [
            {"role": "system", "content": f"You are the {agent} agent."},
            {"role": "user", "content": question},
        ]
        tools = [build_tool(*tool) for tool in AGENTS[agent].items()]
        async with AsyncOpenAI() as client:
            while True:
                completion = await client.chat.completions.create(
                    model="shannon-3", messages=messages, tools=tools
                )
                message = completion.choices[0].message
                if not message.tool_calls:
                    return message.content
                messages.append(message)
                for call in message.tool_calls:
                    if call.function.name == "transfer_to_refunds":
                        return await self.run_agent(question, "refund")
                    result = getattr(self, call.function.name)(**json.loads(call.function.arguments))
                    messages.append({"role": "tool", "tool_call_id": call.id, "content": json.dumps(result)})
