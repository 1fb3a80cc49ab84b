import { createAnthropic } from "@ai-sdk/anthropic";
import { openai } from "@ai-sdk/openai";
import { jsonSchema, stepCountIs, streamText } from "ai";
import { getWeather, parameters, question } from "./weather.mjs";

const models = {
  chat: openai.chat("shannon-3"),
  responses: openai.responses("shannon-3"),
  messages: createAnthropic({ baseURL: `${process.env.ANTHROPIC_BASE_URL}/v1` })("shannon-3"),
};
const result = streamText({
  model: models[process.argv[2]],
  prompt: question,
  tools: { get_weather: { inputSchema: jsonSchema(parameters), execute: getWeather } },
  stopWhen: stepCountIs(5),
  // Without this handler an error is only logged, and the text stream ends as if all were well.
  onError: ({ error }) => {
    console.error(error.message);
    process.exitCode = 1;
  },
});
for await (const text of result.textStream) process.stdout.write(text);
