// What must not travel in a link: the token, the tenant and the theme.

/** Stands in where the browser refuses storage. @type {Map<string, string>} */
const fallback = new Map();

/** Servers behind different prefixes of one host keep apart. @param {string} name */
const keyOf = (name) => `emberline:${location.pathname}:${name}`;

/** @param {string} name */
export function recall(name) {
  try {
    return localStorage.getItem(keyOf(name)) ?? "";
  } catch {
    return fallback.get(name) ?? "";
  }
}

/** @param {string} name @param {string} value Empty, to forget. */
export function remember(name, value) {
  try {
    if (value) localStorage.setItem(keyOf(name), value);
    else localStorage.removeItem(keyOf(name));
  } catch {
    fallback.set(name, value);
  }
}
