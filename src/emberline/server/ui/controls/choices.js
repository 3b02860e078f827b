// Small controls that offer a choice.

import { button, fill, h } from "../core/dom.js";
import { get, go } from "../core/state.js";

/**
 * Buttons side by side for one name in the URL.
 * @param {string} name
 * @param {[value: string, label: string][]} options The default has the empty value.
 * @param {Changes} also
 * @returns {Part}
 */
export function segments(name, options, also = {}) {
  const buttons = options.map(([value, label]) =>
    button(label, () => go({ ...also, [name]: value })),
  );
  return {
    element: h("div", { class: "segments", role: "group" }, ...buttons),
    update() {
      for (const [index, one] of buttons.entries()) {
        one.ariaPressed = String(options[index][0] === get(name));
      }
    },
  };
}

/** @param {string} label @param {(value: string) => void} choose */
export function dropdown(label, choose) {
  const select = h("select", { "aria-label": label });
  select.addEventListener("change", () => choose(select.value));
  let shown = "";
  return {
    element: h("label", "field", h("span", {}, label), select),
    /** @param {[value: string, label: string][]} options @param {string} chosen */
    show(options, chosen) {
      // A refresh must not rebuild a list that is open.
      if (shown !== JSON.stringify(options)) {
        fill(select, ...options.map(([value, text]) => h("option", { value }, text)));
      }
      shown = JSON.stringify(options);
      if (select.value !== chosen) select.value = chosen;
    },
  };
}

/** A button that opens a panel. @param {import("../core/dom.js").Child[]} label @param {HTMLElement} panel */
export function menu(label, panel) {
  const element = h("details", "menu", h("summary", {}, ...label), panel);
  panel.classList.add("popup");
  document.addEventListener("pointerdown", (event) => {
    if (!event.composedPath().includes(element)) element.open = false;
  });
  element.addEventListener("keydown", (event) => {
    if (event.key === "Escape") element.open = false;
  });
  return element;
}

/** Says something for a while, without taking the page away. @param {string} text */
export function toast(text, role = "status") {
  document.querySelector(".toast")?.remove();
  const element = h("div", { class: "toast", role }, text);
  element.addEventListener("click", () => element.remove());
  document.body.append(element);
  if (role === "alert") setTimeout(() => element.remove(), 15000);
  return element;
}
