// A field for label matchers, which completes names and values.

import { fill, h, icon } from "../core/dom.js";
import { askAbout } from "../core/remote.js";
import { joined, labelText, storedSide } from "../core/selection.js";
import { get, go } from "../core/state.js";

const MOST_SHOWN = 50;
// Whole matchers, then the one being typed: its name and, if begun, its operator and value.
const TYPED =
  /^(\s*\{?(?:(?:"(?:[^"\\]|\\.)*"|[^",])*,)*\s*)([\w.]*|"[^"]*")\s*(?:(=~|!~|!=|=)\s*"?([^"]*))?$/;

/** @typedef {{label: string, note: string, text: string, isWhole: boolean}} Suggestion */

/** What may replace the text before the caret. @param {string} typed @returns {Promise<Suggestion[]>} */
async function suggest(typed) {
  const found = TYPED.exec(typed);
  if (!found) return [];
  const [, before, name, operator, value = ""] = found;
  const side = storedSide(joined(before.replace(/^\s*\{/, "")));
  /** @type {Label[]} */
  const labels = await askAbout("labels", side, { contains: operator?.endsWith("~") ? "" : value });
  if (!operator) {
    return labels
      .filter((label) => label.name.toLowerCase().includes(name.toLowerCase()))
      .map((label) => ({
        label: label.name,
        note: `${label.count.toLocaleString("en-US")} ${label.count === 1 ? "value" : "values"}`,
        text: `${before}${labelText(label.name)}=`,
        isWhole: false,
      }));
  }
  const values = labels.find((label) => labelText(label.name) === name)?.values ?? [];
  return values
    .filter((one) => one.toLowerCase().includes(value.toLowerCase()))
    .map((one) => ({
      label: one,
      note: "",
      text: `${before}${name}${operator}${JSON.stringify(one)}`,
      isWhole: true,
    }));
}

/** @param {string} name In the URL. @param {string} label @returns {Part} */
export function filterField(name, label) {
  /** @type {Suggestion[]} */
  let suggestions = [];
  let active = -1;
  let asked = 0;
  let applied = "";
  const list = h("ul", { class: "popup suggestions", role: "listbox", id: `${name}-list` });
  /** @type {HTMLInputElement} */
  const input = h("input", {
    role: "combobox",
    "aria-label": label,
    "aria-controls": list.id,
    placeholder: 'Filter by label, as in region="eu", pod=~"web-.*"',
    spellcheck: "false",
    autocomplete: "off",
    oninput: complete,
    onfocus: complete,
    onkeydown,
    // What is left half-written waits for Enter.
    onblur: () => (/(^|["'`},])\s*$/.test(input.value) ? apply() : close()),
  });

  /** @param {Suggestion[]} next */
  function show(next, index = -1) {
    [suggestions, active] = [next.slice(0, MOST_SHOWN), index];
    const items = suggestions.map((one, at) => {
      /** @param {Event} event */
      const onmousedown = (event) => {
        event.preventDefault();
        accept(one);
      };
      const props = { role: "option", id: `${list.id}-${at}`, "aria-selected": at === active };
      return h("li", { ...props, onmousedown }, one.label, h("small", {}, one.note));
    });
    fill(list, ...items);
    list.hidden = !items.length;
    input.ariaExpanded = String(!list.hidden);
    input.setAttribute("aria-activedescendant", items[active]?.id ?? "");
    items[active]?.scrollIntoView({ block: "nearest" });
  }

  function close() {
    asked += 1;
    show([]);
  }

  async function complete() {
    const mine = ++asked;
    // A half-written filter may not parse. It is reported once it is applied.
    const found = await suggest(input.value.slice(0, input.selectionStart ?? 0)).catch(() => []);
    if (mine === asked) show(found);
  }

  /** @param {Suggestion} suggestion */
  function accept({ text, isWhole }) {
    const after = input.value.slice(input.selectionStart ?? 0);
    input.value = text + (isWhole ? after.replace(/^[^",}]*"?/, "") : after);
    input.setSelectionRange(text.length, text.length);
    if (isWhole) apply();
    else complete();
  }

  function apply() {
    close();
    if (input.value.trim() !== get(name)) go({ [name]: input.value.trim() });
  }

  /** @param {KeyboardEvent} event */
  function onkeydown(event) {
    const count = suggestions.length;
    if (event.key === "ArrowDown" && count) show(suggestions, (active + 1) % count);
    else if (event.key === "ArrowUp" && count) show(suggestions, (active < 1 ? count : active) - 1);
    else if ((event.key === "Enter" || event.key === "Tab") && active >= 0)
      accept(suggestions[active]);
    else if (event.key === "Enter") apply();
    else if (event.key === "Escape") close();
    else return;
    event.preventDefault();
  }

  close();
  return {
    element: h("div", "field filter", icon("filter"), input, list),
    update() {
      if (applied !== get(name)) input.value = get(name);
      applied = get(name);
    },
  };
}
