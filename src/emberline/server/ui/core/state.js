// All state is in the URL's fragment, which works behind any prefix and in a file on disk.

let state = new URLSearchParams(location.hash.slice(1));
/** @type {(() => void)[]} */
const listeners = [];

function changed() {
  state = new URLSearchParams(location.hash.slice(1));
  for (const listener of listeners) listener();
}

addEventListener("hashchange", changed);

/** @param {() => void} listener */
export function onChange(listener) {
  listeners.push(listener);
}

/** @param {string} name */
export function get(name, fallback = "") {
  return state.get(name) || fallback;
}

/** @param {string} name */
export function all(name) {
  return state.getAll(name);
}

/** A null or empty value removes its name. @param {Changes} changes */
export function encode(changes, base = new URLSearchParams()) {
  const result = new URLSearchParams(base);
  for (const [name, value] of Object.entries(changes)) {
    result.delete(name);
    if (value === null || value === "") continue;
    for (const one of [value].flat()) result.append(name, String(one));
  }
  return result;
}

/** A link to a fresh state, over the same time range. @param {Changes} changes */
export function linkTo(changes) {
  return `#${encode({ ...changes, from: get("from"), until: get("until"), ...changes })}`;
}

/** @param {Changes} changes @param {{replace?: boolean}} how To replace leaves no step for Back. */
export function go(changes, { replace = false } = {}) {
  const next = encode(changes, state).toString();
  if (next === state.toString()) return;
  history[replace ? "replaceState" : "pushState"](null, "", `#${next}`);
  changed();
}

/** The changes that zoom every graph back out. */
export const UNZOOMED = {
  path: null,
  skip: null,
  callers_path: null,
  callers_skip: null,
  callees_path: null,
  callees_skip: null,
};

/** Shows a function's callers, callees and lines; null closes them. @param {string | null} name */
export function openFunction(name) {
  const { path, skip, ...sandwich } = UNZOOMED;
  go({ ...sandwich, function: name === null ? null : [name] });
}
