import OpenAI from "openai";
import { getWeather, parameters, question } from "./weather.mjs";

const client = new OpenAI();
const tools = [{ type: "function", name: "get_weather", parameters }];
let nextRequest = { input: question };

while (nextRequest.input.length > 0) {
  const response = await client.responses
    .stream({ model: "shannon-3", tools, ...nextRequest })
    .on("response.output_text.delta", ({ delta }) => process.stdout.write(delta))
    .finalResponse();
  const input = response.output
    .filter((item) => item.type === "function_call")
    .map((call) => ({
      type: "function_call_output",
      call_id: call.call_id,
      output: getWeather(JSON.parse(call.arguments)),
    }));
  nextRequest = { input, previous_response_id: response.id };
}
