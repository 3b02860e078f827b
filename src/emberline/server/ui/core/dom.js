// Elements are built, never parsed from markup: whatever a profile holds stays text.

/** @typedef {Node | string | null | false | undefined} Child */
/** @typedef {Record<string, string | number | boolean | null | ((event: any) => unknown)>} Props */

/**
 * A prop that is a function listens to an event; any other is an attribute.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Props | string} props A string is the class.
 * @param {Child[]} children
 */
export function h(tag, props = {}, ...children) {
  return build(document.createElement(tag), props, children);
}

/** @param {string} tag @param {Props} props @param {Child[]} children */
export function svg(tag, props, ...children) {
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), props, children);
}

/**
 * @template {Element} E
 * @param {E} element @param {Props | string} props @param {Child[]} children
 */
function build(element, props, children) {
  const entries = Object.entries(typeof props === "string" ? { class: props } : props);
  for (const [name, value] of entries) {
    if (typeof value === "function") element.addEventListener(name.slice("on".length), value);
    else if (name.startsWith("aria-")) element.setAttribute(name, String(value));
    else if (value === true) element.setAttribute(name, "");
    else if (value !== false && value !== null) element.setAttribute(name, String(value));
  }
  fill(element, ...children);
  return element;
}

/** @param {Element} element @param {Child[]} children */
export function fill(element, ...children) {
  element.replaceChildren(...children.flatMap((child) => child || []));
}

/**
 * Styles go through the object model, which the Content-Security-Policy allows.
 * @template {HTMLElement | SVGElement} E
 * @param {E} element @param {Record<string, string>} styles
 */
export function styled(element, styles) {
  for (const [name, value] of Object.entries(styles)) element.style.setProperty(name, value);
  return element;
}

/** @param {Child | Child[]} label @param {() => unknown} onclick @param {Props} props */
export function button(label, onclick, props = {}) {
  return h("button", { type: "button", onclick, ...props }, ...[label].flat());
}

const ICONS = {
  back: "M10 3 5 8l5 5",
  clock: "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2M8 5v3.2l2 1.3",
  close: "M4 4l8 8M12 4l-8 8",
  download: "M8 2.5v8M4.5 7 8 10.5 11.5 7M3 13.5h10",
  file: "M9 2H4v12h8V5zM9 2v3h3",
  filter: "M2.5 4h11M4.5 8h7M6.5 12h3",
  refresh: "M13 8a5 5 0 1 1-1.6-3.7L13 6M13 2.5V6H9.5",
  search: "M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9M10.5 10.5 14 14",
  swap: "M3 5.5h10L10.5 3M13 10.5H3L5.5 13",
  theme: "M13.5 9.5A5.7 5.7 0 0 1 6.5 2.5a5.7 5.7 0 1 0 7 7",
};

/** @param {keyof typeof ICONS} name */
export function icon(name) {
  const props = { class: "icon", viewBox: "0 0 16 16", "aria-hidden": true };
  return svg("svg", props, svg("path", { d: ICONS[name] }));
}

/** @param {keyof typeof ICONS} name @param {string} label @param {() => unknown} onclick */
export function iconButton(name, label, onclick) {
  return button(icon(name), onclick, { class: "square", title: label, "aria-label": label });
}

/** Whether a key press is meant for a field, or for the browser. @param {KeyboardEvent} event */
export function isTyping(event) {
  const inField = event.target instanceof Element && event.target.matches("input, select");
  return inField || event.ctrlKey || event.metaKey || event.altKey;
}
