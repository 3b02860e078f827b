// Light or dark: the system's choice, until the user makes one.

import { iconButton } from "./dom.js";
import { recall, remember } from "./storage.js";

const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

export function isDark() {
  return recall("theme") ? recall("theme") === "dark" : systemIsDark.matches;
}

function apply() {
  document.documentElement.dataset.theme = isDark() ? "dark" : "light";
  dispatchEvent(new Event("theme"));
}

systemIsDark.addEventListener("change", apply);
apply();

export function themeButton() {
  return iconButton("theme", "Switch between light and dark", () => {
    remember("theme", isDark() ? "light" : "dark");
    apply();
  });
}
