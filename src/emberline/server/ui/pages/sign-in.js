// Asks for a token, and on a server with tenants for a tenant.

import { h } from "../core/dom.js";
import { recall, remember } from "../core/storage.js";

export function isSignedIn() {
  return Boolean(recall("token") || recall("tenant"));
}

export function signOut() {
  remember("token", "");
  remember("tenant", "");
  location.reload();
}

/** @param {string} refusal What the server said. @param {() => void} done */
export function signInForm(refusal, done) {
  const needsTenant = refusal.includes("X-Scope-OrgID") || recall("tenant") !== "";
  // A header can hold no other letters.
  const props = { pattern: "\\s*[!-~]*\\s*", spellcheck: "false" };
  const token = h("input", { ...props, type: "password", value: needsTenant && recall("token") });
  const tenant = h("input", { ...props, value: recall("tenant") });
  /** @param {Event} event */
  function onsubmit(event) {
    event.preventDefault();
    remember("token", token.value.trim());
    remember("tenant", tenant.value.trim());
    done();
  }
  return h(
    "form",
    { class: "card sign-in", onsubmit },
    h("h1", {}, "Sign in"),
    h("label", {}, "Token", token),
    needsTenant && h("label", {}, "Tenant", tenant),
    isSignedIn() && h("p", { class: "problem", role: "alert" }, refusal),
    h("button", "primary", "Sign in"),
    h("p", {}, "To make a token, run this on the server:"),
    h("pre", {}, "emberline token create NAME --scope read"),
  );
}
