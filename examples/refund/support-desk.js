// The application under test: a triage agent that hands off to a refund agent.
import OpenAI from "openai";

// For each agent, its tools and their string parameters.
const AGENTS = {
  triage: { transfer_to_refunds: [] },
  refund: {
    get_order: ["order_id"],
    get_customer: ["order_id"],
    create_ticket: ["order_id"],
    issue_refund: ["ticket_id"],
  },
};

function buildTool([name, required]) {
  const properties = Object.fromEntries(required.map((key) => [key, { type: "string" }]));
  return { type: "function", function: { name, parameters: { type: "object", properties, required } } };
}

export function createSupportDesk(clientOptions) {
  const client = new OpenAI(clientOptions);
  const tickets = [];
  const refunds = [];
  const handlers = {
    get_order: ({ order_id }) => ({ id: order_id, total: 40 }),
    get_customer: () => ({ name: "Ada" }),
    create_ticket() {
      tickets.push(`T-${crypto.randomUUID()}`);
      return { ticket: { id: tickets.at(-1) } };
    },
    issue_refund({ ticket_id }) {
      refunds.push(ticket_id);
      return { status: "refunded" };
    },
  };

  async function runAgent(question, { agent = "triage", signal } = {}) {
    const messages = [
      { role: "system", content: `You are the ${agent} agent.` },
      { role: "user", content: question },
    ];
    const tools = Object.entries(AGENTS[agent]).map(buildTool);
    while (true) {
      const completion = await client.chat.completions.create({ model: "shannon-3", messages, tools }, { signal });
      const { message } = completion.choices[0];
      if (!message.tool_calls?.length) return message.content;
      messages.push(message);
      for (const { id, function: call } of message.tool_calls) {
        if (call.name === "transfer_to_refunds") return runAgent(question, { agent: "refund", signal });
        const result = handlers[call.name](JSON.parse(call.arguments));
        messages.push({ role: "tool", tool_call_id: id, content: JSON.stringify(result) });
      }
    }
  }

  return { runAgent, tickets, refunds };
}
