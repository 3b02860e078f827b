// Loading, empty and error states, the same for every part of the page.

import { button, h } from "./dom.js";

let pending = 0;

export function isLoading() {
  return pending > 0;
}

/** @param {unknown} error */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}

/** @param {string} title @param {import("./dom.js").Child[]} details */
export function notice(title, ...details) {
  return h("div", { class: "notice", role: "status" }, h("strong", {}, title), ...details);
}

/** Keeps an element showing the answer to the latest question, and never a stale one. */
export class Loader {
  /** @type {string | null} */
  #key = null;
  #abort = new AbortController();
  #element;
  /** @type {HTMLElement | null} */
  #notice = null;

  /** @param {HTMLElement} element */
  constructor(element) {
    this.#element = element;
    element.classList.add("loads");
  }

  /**
   * Does nothing if the key is that of the last call.
   * @template T
   * @param {string} key
   * @param {(signal: AbortSignal) => Promise<T>} fetch
   * @param {(answer: T) => void} show
   */
  async load(key, fetch, show) {
    if (key === this.#key) return;
    this.cancel();
    this.#key = key;
    const { signal } = this.#abort;
    this.#element.setAttribute("aria-busy", "true");
    pending += 1;
    try {
      const answer = await fetch(signal);
      if (signal.aborted) return;
      this.cover(null);
      show(answer);
    } catch (error) {
      if (signal.aborted) return;
      const retry = button("Try again", () => {
        this.cancel();
        this.load(key, fetch, show);
      });
      const failure = notice("That did not work", h("p", {}, messageOf(error)), retry);
      failure.role = "alert";
      this.cover(failure);
    } finally {
      pending -= 1;
      if (!signal.aborted) this.#element.removeAttribute("aria-busy");
    }
  }

  cancel() {
    this.#abort.abort();
    this.#abort = new AbortController();
    this.#key = null;
    this.#element.removeAttribute("aria-busy");
  }

  /** For when the next question is about something else: hides what the last one showed. */
  forget() {
    this.cancel();
    this.cover(notice("Loading…"));
  }

  /** Shows a notice in place of the content. @param {HTMLElement | null} cover */
  cover(cover) {
    this.#notice?.remove();
    this.#notice = cover;
    this.#element.classList.toggle("covered", cover !== null);
    if (cover) this.#element.append(cover);
  }
}
