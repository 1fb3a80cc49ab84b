// A correct Responses client on fetch. It streams, and chains a tool loop with previous_response_id.
import { setTimeout as sleep } from "node:timers/promises";

const MAX_ATTEMPTS = 3;
const MAX_TURNS = 8;
const IDLE_TIMEOUT_MS = 2000;
const parameters = { type: "object", properties: { city: { type: "string" } }, required: ["city"] };
const tools = [{ type: "function", name: "get_weather", parameters }];

class PermanentError extends Error {}

async function* readLines(body, onData) {
  const decoder = new TextDecoder();
  let buffer = "";
  for await (const bytes of body) {
    onData();
    buffer += decoder.decode(bytes, { stream: true });
    // A trailing CR may be the first half of a CRLF.
    const lines = buffer.split(/\r\n|\n|\r(?!$)/);
    buffer = lines.pop();
    yield* lines;
  }
  if (buffer.endsWith("\r")) yield buffer.slice(0, -1);
}

async function* readEvents(body, onData) {
  let dataLines = [];
  for await (const line of readLines(body, onData)) {
    if (line === "") {
      if (dataLines.length > 0) yield JSON.parse(dataLines.join("\n"));
      dataLines = [];
    } else if (line.startsWith("data:")) {
      dataLines.push(line.slice(5));
    }
  }
}

async function readResponse(body, onData) {
  const result = { text: "", calls: [] };
  for await (const event of readEvents(body, onData)) {
    switch (event.type) {
      case "response.output_text.delta":
        result.text += event.delta;
        break;
      case "response.output_item.done":
        if (event.item.type === "function_call") result.calls.push(event.item);
        break;
      case "response.completed":
        return { ...result, id: event.response.id };
      case "response.incomplete":
        throw new PermanentError(`incomplete: ${event.response.incomplete_details.reason}`);
      case "error":
      case "response.failed":
        throw new Error(event.message ?? (event.error ?? event.response.error).message);
    }
  }
  throw new Error("the stream ended early");
}

async function sendRequest(fields) {
  const controller = new AbortController();
  const timer = setTimeout(() => controller.abort(), IDLE_TIMEOUT_MS);
  try {
    const response = await fetch(`${process.env.OPENAI_BASE_URL}/responses`, {
      method: "POST",
      headers: { authorization: `Bearer ${process.env.OPENAI_API_KEY}`, "content-type": "application/json" },
      body: JSON.stringify({ model: "shannon-3", stream: true, tools, ...fields }),
      signal: controller.signal,
    });
    if (response.ok) return await readResponse(response.body, () => timer.refresh());
    const { error } = await response.json().catch(() => ({}));
    const message = `HTTP ${response.status}: ${error?.message ?? "no details"}`;
    const isRetryable = response.status === 429 || response.status >= 500;
    if (!isRetryable || error?.code === "insufficient_quota") throw new PermanentError(message);
    throw Object.assign(new Error(message), { retryAfterMs: Number(response.headers.get("retry-after")) * 1000 });
  } finally {
    clearTimeout(timer);
  }
}

async function createResponse(fields) {
  for (let attempt = 1; ; attempt++) {
    try {
      return await sendRequest(fields);
    } catch (error) {
      if (error instanceof PermanentError || attempt >= MAX_ATTEMPTS) throw error;
      await sleep(error.retryAfterMs || 100 * 2 ** attempt);
    }
  }
}

function runTool(call) {
  try {
    const { city } = JSON.parse(call.arguments);
    if (call.name !== "get_weather" || typeof city !== "string") throw new Error("no such tool, or no city");
    return `21 °C in ${city}`;
  } catch (error) {
    return `Error: ${error.message}`;
  }
}

async function main() {
  let fields = { input: "What is the weather?" };
  for (let turn = 0; turn < MAX_TURNS; turn++) {
    const { id, text, calls } = await createResponse(fields);
    if (calls.length === 0) {
      if (!text) throw new Error("the reply is empty");
      console.log(text);
      return;
    }
    const input = calls.map((call) => ({ type: "function_call_output", call_id: call.call_id, output: runTool(call) }));
    fields = { input, previous_response_id: id };
  }
  throw new Error("too many turns");
}

try {
  await main();
} catch (error) {
  console.error(`Failed: ${error.message}`);
  process.exitCode = 1;
}
