// Images and files in a conversation. Only inline data is displayed; a URL is shown as text and never fetched.

/** @import { ConversationItem } from "./types.js" */

import { createElement } from "./dom.js";
import { formatCount } from "./format.js";
import { createLongText } from "./long-text.js";

// The Messages format sends base64 without a data URL. These are the encodings of each type's magic number.
const IMAGE_TYPE_BY_PREFIX = { iVBORw0KGgo: "png", "/9j/": "jpeg", R0lGOD: "gif", UklGR: "webp" };
const MAX_FILE_ID_LENGTH = 200;
const MAX_URL_LENGTH = 300;

/** @param {ConversationItem} item An item with the role "image" or "file". */
export function renderMedia({ role, text, source }) {
  const imageUrl = role === "image" && getInlineImageUrl(source);
  const description = source && describeSource(source);
  const content = createElement("div", description, text && createLongText(text));
  if (imageUrl) {
    const image = Object.assign(new Image(), { alt: "An inline image of the request", src: imageUrl });
    image.onerror = () => image.replaceWith(createElement("div.warning", "The data is not a valid image."));
    content.prepend(image);
  }
  return content;
}

/** @param {string} source */
function getInlineImageUrl(source) {
  if (/^data:image\//i.test(source)) return source;
  const [, type] = Object.entries(IMAGE_TYPE_BY_PREFIX).find(([prefix]) => source.startsWith(prefix)) ?? [];
  return type && `data:image/${type};base64,${source}`;
}

/** @param {string} source */
function describeSource(source) {
  const [dataUrlPrefix, mediaType] = /^data:([^;,]{0,100})[^,]{0,100},/i.exec(source) ?? [];
  const isBareBase64 =
    !/^[a-z][\w+.-]*:/i.test(source) && (source.length > MAX_FILE_ID_LENGTH || getInlineImageUrl(source));
  if (!dataUrlPrefix && !isBareBase64) return createLongText(source, MAX_URL_LENGTH);
  const size = formatCount(source.length - (dataUrlPrefix?.length ?? 0), "character");
  return createElement("div.muted", `Inline ${mediaType || "data"}, ${size}`);
}
