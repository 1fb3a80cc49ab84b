// The question and the tool that the JavaScript recipes share.
export const question = "What is the weather in Madrid?";
export const parameters = { type: "object", properties: { city: { type: "string" } }, required: ["city"] };
export const getWeather = ({ city }) => `21 °C in ${city}`;
