// Requests to the server. Addresses are relative, so the page works behind a path prefix.

import { encode } from "./state.js";
import { recall } from "./storage.js";

// Proxies refuse long addresses, and a call path can be very long.
const LONGEST_QUERY = 4000;

/**
 * @param {string} route One of the page's own, or with slashes one of the public API.
 * @param {Changes} parameters @param {RequestInit} init
 */
export async function request(route, parameters, init = {}) {
  const headers = new Headers();
  if (recall("token")) headers.set("Authorization", `Bearer ${recall("token")}`);
  if (recall("tenant")) headers.set("X-Scope-OrgID", recall("tenant"));
  const query = encode(parameters);
  const isPublic = route.includes("/");
  const path = isPublic ? route : `internal/${route}`;
  const isLong = !isPublic && !init.body && query.toString().length > LONGEST_QUERY;
  const response = await fetch(isLong ? path : `${path}?${query}`, {
    headers,
    ...(isLong ? { method: "POST", body: query } : {}),
    ...init,
  }).catch(() => {
    throw new Error("The server cannot be reached.");
  });
  if (response.ok) return response;
  const answer = await response.json().catch(() => ({}));
  const message = answer.message ?? `The server answered with status ${response.status}.`;
  if (response.status === 401 || (response.status === 403 && recall("token"))) {
    dispatchEvent(new CustomEvent("refused", { detail: message }));
  }
  throw new Error(message);
}

/** @param {string} route @param {Changes} parameters @param {AbortSignal} [signal] */
export async function ask(route, parameters, signal) {
  const response = await request(route, parameters, { signal });
  return route.includes("/") ? JSON.parse(await response.text(), keepDigits) : response.json();
}

/**
 * The public API sends 64-bit integers as numbers. One that would be rounded becomes a string.
 * @param {string} _ @param {unknown} value @param {{source?: string}} [context]
 */
function keepDigits(_, value, context) {
  const isRounded = Number.isInteger(value) && !Number.isSafeInteger(value);
  return isRounded && /^-?\d+$/.test(context?.source ?? "") ? context?.source : value;
}
