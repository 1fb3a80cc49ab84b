import OpenAI from "openai";
import { getWeather, parameters, question } from "./weather.mjs";

const runner = new OpenAI().chat.completions.runTools({
  model: "shannon-3",
  stream: true,
  messages: [{ role: "user", content: question }],
  tools: [
    { type: "function", function: { name: "get_weather", parameters, parse: JSON.parse, function: getWeather } },
  ],
});
await runner.on("content", (text) => process.stdout.write(text)).done();
