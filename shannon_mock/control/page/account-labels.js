// Account names with their key hints. The server never returns a whole key.

/** @type {Map<string, string>} */
const keyHintByName = new Map();

/** @param {Iterable<[string, string | null]>} keyHints Pairs of an account name and its hint. */
export function rememberKeyHints(keyHints) {
  for (const [name, keyHint] of keyHints) if (keyHint) keyHintByName.set(name, keyHint);
}

/**
 * Return `name`, followed by the key hint if the name is only the hash of a key.
 * @param {string} name
 */
export function formatAccount(name) {
  const keyHint = getDistinguishingHint(name);
  return keyHint ? `${name} (${keyHint})` : name;
}

/**
 * Return `name`, or only the key hint if the name is the hash of a key.
 * @param {string} name
 */
export function formatAccountBriefly(name) {
  const keyHint = getDistinguishingHint(name);
  return keyHint ? `key ${keyHint}` : name;
}

/** @param {string} name */
function getDistinguishingHint(name) {
  return /^key-[0-9a-f]{12}$/.test(name) ? keyHintByName.get(name) : undefined;
}
