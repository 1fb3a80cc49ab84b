// Operations on JSON as text. Parsing would round large integers, and drop repeated keys.

const STRUCTURE_TOKEN = /["{}[\],:]|\s+/g;
const MAX_INDENT_DEPTH = 40;

/** @param {string} text */
export function isValidJson(text) {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

/**
 * Return `text`, which is valid JSON, with only the whitespace between its tokens changed.
 * @param {string} text
 */
export function indentJson(text) {
  const parts = [];
  let depth = 0;
  let position = 0;
  let isAfterOpening = false;
  const getLineBreak = () => `\n${"  ".repeat(Math.min(depth, MAX_INDENT_DEPTH))}`;
  while (position < text.length) {
    const token = readToken(text, position);
    position += token.length;
    if (!token.trim()) continue;
    const isClosing = token === "}" || token === "]";
    if (isClosing) depth--;
    // An empty object or array stays on one line.
    if (isClosing !== isAfterOpening) parts.push(getLineBreak());
    isAfterOpening = token === "{" || token === "[";
    if (isAfterOpening) depth++;
    parts.push(token);
    if (token === ",") parts.push(getLineBreak());
    if (token === ":") parts.push(" ");
  }
  return parts.join("");
}

/**
 * @param {string} text
 * @param {number} start
 */
function readToken(text, start) {
  if (text[start] === '"') {
    // A regular expression would overflow the stack on a string of megabytes.
    let end = start + 1;
    while (text[end] !== '"') end += text[end] === "\\" ? 2 : 1;
    return text.slice(start, end + 1);
  }
  STRUCTURE_TOKEN.lastIndex = start;
  const match = STRUCTURE_TOKEN.exec(text);
  return match?.index === start ? match[0] : text.slice(start, match?.index);
}
