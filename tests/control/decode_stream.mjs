// Reads a JSON array of {api, chunks} from stdin, and prints the replies that the inspector decodes from them.

import { json } from "node:stream/consumers";
import { StreamDecoder } from "../../shannon_mock/control/page/decoder.js";
import { FrameSplitter } from "../../shannon_mock/control/page/sse.js";

function decodeStream({ api, chunks }) {
  const splitter = new FrameSplitter();
  const decoder = new StreamDecoder(api);
  const frames = chunks.flatMap((chunk) => splitter.push(chunk));
  const deltas = frames.flatMap((frame) => decoder.decodeFrame(frame).deltas);
  const reply = { text: "", thinking: "", calls: [] };
  for (const { role, name, text, callIndex } of deltas) {
    if (role === "assistant") reply.text += text;
    if (role === "thinking") reply.thinking += text;
    if (role === "call") {
      reply.calls[callIndex] ??= { name, arguments: "" };
      reply.calls[callIndex].arguments += text;
    }
  }
  return reply;
}

console.log(JSON.stringify((await json(process.stdin)).map(decodeStream)));
