// The served page: its header, which view shows, and when it refreshes.

import { brand } from "./controls/brand.js";
import { timePicker } from "./controls/time-picker.js";
import { hideTooltip } from "./controls/tooltip.js";
import { button, fill, h, icon, iconButton } from "./core/dom.js";
import { isLoading } from "./core/loader.js";
import { refresh } from "./core/remote.js";
import { pageRange } from "./core/selection.js";
import { all, get, go, linkTo, onChange } from "./core/state.js";
import { themeButton } from "./core/theme.js";
import { comparePage } from "./pages/compare.js";
import { explorePage } from "./pages/explore.js";
import { acceptDrops, filesPage, openFiles } from "./pages/files.js";
import { overviewPage } from "./pages/overview.js";
import { requestsPage } from "./pages/requests.js";
import { isSignedIn, signInForm, signOut } from "./pages/sign-in.js";

const REFRESH_EVERY = 5000;
// `emberline view` has no store.
const hasStore = !document.documentElement.hasAttribute("data-files-only");
const VIEWS = [
  { name: "", title: "Services", page: overviewPage() },
  { name: "explore", title: "Explore", page: explorePage() },
  { name: "compare", title: "Compare", page: comparePage() },
  { name: "requests", title: "Requests", page: requestsPage() },
  { name: "files", title: "Files", page: filesPage() },
]
  .slice(hasStore ? 0 : -1)
  .map((view) => ({ ...view, link: h("a", {}, view.title) }));

const picker = timePicker();
const live = button([h("i", "dot"), "Live"], toggleLive, { title: "Refresh every 5 seconds" });
const times = h("div", "group", picker.element, iconButton("refresh", "Refresh", reload), live);
const chooser = h("input", {
  type: "file",
  multiple: true,
  hidden: true,
  onchange() {
    openFiles([...(chooser.files ?? [])]);
    chooser.value = "";
  },
});
const opener = button([icon("file"), h("span", "wide-only", "Open file")], () => chooser.click(), {
  "aria-label": "Open file",
});
const leave = button("Sign out", signOut);
const tools = h("div", "group", opener, chooser, leave, themeButton());
const nav = h("nav", {}, ...VIEWS.map(({ link }) => link));
const main = h("main");
let isRefused = false;
/** @type {string[]} The files that the Files view last had. */
let opened = [];

function currentView() {
  return VIEWS.find(({ name }) => name === get("view")) ?? VIEWS[0];
}

function reload() {
  refresh();
  update();
}

function toggleLive() {
  refresh();
  if (get("live")) go({ live: null });
  else if (pageRange().until === "now") go({ live: 1 });
  else go({ live: 1, from: null, until: null });
}

/** The views of the store hand each other the selection. @param {string} name */
function linkOf(name) {
  const names = currentView().name === "files" ? [] : ["service", "type", "filter"];
  const kept = Object.fromEntries(names.map((one) => [one, get(one)]));
  if (name === "explore") return linkTo({ view: name, ...kept });
  if (name === "compare") return linkTo({ view: name, ...kept, suggest: 1 });
  if (name === "requests") return linkTo({ view: name, ...kept, filter: null });
  return linkTo({ view: name, opened: name ? opened : null });
}

function update() {
  const view = currentView();
  hideTooltip();
  nav.hidden = opener.hidden = isRefused;
  times.hidden = isRefused || view.name === "files";
  leave.hidden = isRefused || !isSignedIn();
  if (isRefused) return;
  if (view.name === "files") opened = all("opened");
  for (const { name, link } of VIEWS) {
    link.href = name === view.name && name !== "requests" ? location.hash || "#" : linkOf(name);
    link.ariaCurrent = name === view.name ? "page" : null;
  }
  live.hidden = view.name === "";
  live.ariaPressed = String(get("live") !== "");
  document.title = [get("service"), view.title, "Emberline"].filter(Boolean).join(" · ");
  picker.update();
  if (main.firstChild !== view.page.element) {
    for (const { page } of VIEWS) page.leave?.();
    refresh();
    fill(main, view.page.element);
  }
  view.page.update();
}

addEventListener("refused", (event) => {
  if (isRefused) return;
  isRefused = true;
  const form = signInForm(/** @type {CustomEvent<string>} */ (event).detail, () => {
    isRefused = false;
    update();
  });
  fill(main, form);
  form.querySelector("input")?.focus();
  update();
});

// The overview is always live. A refresh never interrupts an answer that is slow to come.
setInterval(() => {
  const isLive = currentView().name === "" ? pageRange().until === "now" : get("live") !== "";
  if (isLive && !document.hidden && !isLoading()) reload();
}, REFRESH_EVERY);

document.body.append(h("header", "top", brand(hasStore ? "#" : null), nav, times, tools), main);
acceptDrops();
onChange(update);
update();
