// Searches function names. The matched share is of every sample, not only of the frames drawn.

import { fill, h, icon } from "../core/dom.js";
import { amount, exactly, percent, shareOf } from "../core/format.js";
import { Loader, messageOf } from "../core/loader.js";
import { get, go } from "../core/state.js";

const TYPING_PAUSE = 150;

/** Text is found as it is; between slashes it is a regular expression. */
function expression() {
  const text = get("search");
  return /^\/(.+)\/$/s.exec(text)?.[1] ?? text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
}

/** Null if there is no search, or none that is valid. */
export function searchPattern() {
  try {
    return get("search") ? new RegExp(expression(), "is") : null;
  } catch {
    return null;
  }
}

/** @param {Matched} answer */
function shares(answer) {
  const parts = answer.matched.flatMap((value, side) => [
    side > 0 && " → ",
    h("b", { title: exactly(value, answer) }, percent(shareOf(value, answer.totals[side]))),
    ` (${amount(value, answer)})`,
  ]);
  return [...parts, " matched"];
}

export function searchField() {
  let timer = 0;
  let applied = "";
  const input = h("input", {
    type: "search",
    "aria-label": "Search functions",
    placeholder: "Search functions, or /regex/",
    spellcheck: "false",
    oninput() {
      clearTimeout(timer);
      // One search is one step for Back, however many letters it took.
      const replace = get("search") !== "";
      timer = setTimeout(() => go({ search: input.value }, { replace }), TYPING_PAUSE);
    },
  });
  const result = h("output", "matched");
  const loader = new Loader(result);
  return {
    element: h(
      "div",
      "search",
      h("label", "field", icon("search"), input, h("kbd", {}, "/")),
      result,
    ),
    focus: () => input.select(),
    /** @param {Source} source */
    update(source) {
      if (applied !== get("search")) input.value = get("search");
      applied = get("search");
      const regex = expression();
      /** @param {unknown} error */
      const problem = (error) => [h("span", "problem", messageOf(error))];
      loader.load(
        JSON.stringify([source.key, regex]),
        async (signal) => {
          if (!regex) return [];
          if (!searchPattern()) return problem("Not a valid regular expression");
          return source.match(regex, signal).then(shares, problem);
        },
        (content) => fill(result, ...content),
      );
    },
  };
}
