// The application under test. It has no dependency on the mock.
import OpenAI from "openai";

const weatherTool = {
  type: "function",
  function: {
    name: "get_weather",
    parameters: { type: "object", properties: { city: { type: "string" } } },
    parse: JSON.parse,
    function: ({ city }) => `21 °C in ${city}`,
  },
};

export function askAssistant(question, { onText = () => {}, ...clientOptions }) {
  const messages = [{ role: "user", content: question }];
  return new OpenAI(clientOptions).chat.completions
    .runTools({ model: "shannon-3", stream: true, messages, tools: [weatherTool] })
    .on("content", onText)
    .finalContent();
}
