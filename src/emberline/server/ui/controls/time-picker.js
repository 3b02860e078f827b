// Chooses a time range. Times are typed and shown in the browser's zone, and kept in UTC.

import { button, h, icon } from "../core/dom.js";
import { localTime, spanText } from "../core/format.js";
import { messageOf } from "../core/loader.js";
import { refresh, resolveRange } from "../core/remote.js";
import { pageRange } from "../core/selection.js";
import { get, go } from "../core/state.js";
import { menu } from "./choices.js";

const PRESETS = new Map([
  ["now-5m", "Last 5 minutes"],
  ["now-15m", "Last 15 minutes"],
  ["now-1h", "Last hour"],
  ["now-3h", "Last 3 hours"],
  ["now-12h", "Last 12 hours"],
  ["now-24h", "Last 24 hours"],
  ["now-7d", "Last 7 days"],
  ["now-30d", "Last 30 days"],
]);

/** @param {string} text */
const parsed = (text) => (/^\d{4}-\d\d-\d\d[T ]\d/.test(text) ? Date.parse(text) : Number.NaN);
/** @param {string} text */
const shown = (text) => (Number.isNaN(parsed(text)) ? text : localTime(parsed(text)));
/** @param {number} time */
const stored = (time) => new Date(time).toISOString().replace(".000", "");

/** @param {Span} span @param {string} prefix Of the names in the URL. */
export function rangeChanges({ from, until }, prefix = "") {
  return { [`${prefix}from`]: stored(from), [`${prefix}until`]: stored(until) };
}

/** The range under a prefix, which by default is the page's. @param {string} prefix */
export function rangeOf(prefix) {
  const page = pageRange();
  return { from: get(`${prefix}from`, page.from), until: get(`${prefix}until`, page.until) };
}

/** @param {{from: string, until: string}} range */
function describe({ from, until }) {
  const span = { from: parsed(from), until: parsed(until) };
  if (!Number.isNaN(span.from + span.until)) return spanText(span);
  return (until === "now" && PRESETS.get(from)) || `${shown(from)} – ${shown(until)}`;
}

/** @param {string} prefix @returns {Part} */
export function timePicker(prefix = "") {
  const label = h("span");
  const problem = h("p", { class: "problem", role: "alert" });
  const fields = [h("input", { required: true }), h("input", { required: true })];

  /** @param {string | null} from @param {string | null} until */
  function choose(from, until) {
    element.open = false;
    refresh();
    go({ [`${prefix}from`]: from, [`${prefix}until`]: until });
  }

  /** @param {Event} event */
  async function onsubmit(event) {
    event.preventDefault();
    const [from, until] = fields.map(({ value }) => {
      const time = parsed(value.trim().replace(/^[\d-]{10}$/, "$& 00:00"));
      return Number.isNaN(time) ? value.trim() : stored(time);
    });
    try {
      await resolveRange({ from, until });
      choose(from, until);
    } catch (error) {
      problem.textContent = messageOf(error);
    }
  }

  const presets = [...PRESETS].map(([from, text]) => button(text, () => choose(from, "now")));
  if (prefix) presets.unshift(button("The page's range", () => choose(null, null)));
  const form = h(
    "form",
    { onsubmit },
    h("label", {}, "From", fields[0]),
    h("label", {}, "Until", fields[1]),
    h("small", {}, "A local time, or now-90m"),
    problem,
    h("button", "primary", "Apply"),
  );
  const element = menu(
    [icon("clock"), label],
    h("div", "times", h("div", "list", ...presets), form),
  );
  element.firstElementChild?.addEventListener("click", () => {
    const { from, until } = rangeOf(prefix);
    [fields[0].value, fields[1].value, problem.textContent] = [shown(from), shown(until), ""];
  });
  return {
    element,
    update() {
      label.textContent = describe(rangeOf(prefix));
    },
  };
}
