import Anthropic from "@anthropic-ai/sdk";
import { getWeather, parameters, question } from "./weather.mjs";

const client = new Anthropic();
const tools = [{ name: "get_weather", input_schema: parameters }];
const messages = [{ role: "user", content: question }];

while (true) {
  const { content, stop_reason } = await client.messages
    .stream({ model: "shannon-3", max_tokens: 1024, messages, tools })
    .on("text", (text) => process.stdout.write(text))
    .finalMessage();
  if (stop_reason !== "tool_use") break;
  const results = content
    .filter((block) => block.type === "tool_use")
    .map((call) => ({ type: "tool_result", tool_use_id: call.id, content: getWeather(call.input) }));
  messages.push({ role: "assistant", content }, { role: "user", content: results });
}
