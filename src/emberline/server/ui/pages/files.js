// Files that were dropped on the page, or named to `emberline view`. None is stored.

import { dropdown, toast } from "../controls/choices.js";
import { ask, request } from "../core/api.js";
import { h } from "../core/dom.js";
import { Loader, messageOf, notice } from "../core/loader.js";
import { keyOf, remoteSource } from "../core/remote.js";
import { all, get, go, linkTo } from "../core/state.js";
import { ProfileView } from "../profile/view.js";

/** Sends files to be read, and shows them beside those already open. @param {File[]} files */
export async function openFiles(files) {
  const ids = [];
  const problems = [];
  for (const file of files) {
    const waiting = toast(`Reading ${file.name}…`);
    try {
      const response = await request("open", { name: file.name }, { method: "POST", body: file });
      ids.push((await response.json()).id);
    } catch (error) {
      problems.push(messageOf(error));
    }
    waiting.remove();
  }
  if (problems.length) toast(problems.join("\n"), "alert");
  if (!ids.length) return;
  // The server may have let go of an earlier file, which must not hide the new ones.
  const earlier = await ask("files", { file: all("opened") }).then(
    () => all("opened"),
    () => [],
  );
  const opened = [...new Set([...earlier, ...ids])];
  location.hash = linkTo({ view: "files", opened, file: [...new Set(ids)] });
}

export function acceptDrops() {
  /** @param {boolean} isOver */
  const mark = (isOver) => document.body.classList.toggle("dropping", isOver);
  addEventListener("dragover", (event) => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    mark(true);
  });
  addEventListener("dragleave", (event) => mark(event.relatedTarget !== null));
  addEventListener("drop", (event) => {
    mark(false);
    if (!event.dataTransfer?.files.length) return;
    event.preventDefault();
    openFiles([...event.dataTransfer.files]);
  });
}

/** @returns {Part} */
export function filesPage() {
  /** @type {OpenedFile[]} */
  let files = [];
  const shown = dropdown("File", (ids) => go({ file: ids.split(",") }));
  const base = dropdown("Baseline", (id) => go({ base_file: id }));
  const type = dropdown("Type", (name) => go({ type: name }));
  const profile = new ProfileView();
  const bar = h("div", "query", shown.element, base.element, type.element);
  const element = h("div", "stack", bar, profile.element);
  const loader = new Loader(element);
  let loaded = "";

  function show() {
    const baseline = files.find(({ id }) => id === get("base_file"));
    const asked = files.filter(({ id }) => !all("file").length || all("file").includes(id));
    // A sum leaves the baseline out.
    const chosen = asked.filter((file) => asked.length === 1 || file !== baseline);
    if (!chosen.length) {
      const formats = "pprof, JFR, folded stacks, speedscope, .cpuprofile, perf script or OTLP";
      loader.cover(notice("Drop a profile on this page", h("p", {}, formats)));
      return;
    }
    /** @param {OpenedFile[]} some @returns {[string, string]} */
    const option = (some) => [
      some.map(({ id }) => id).join(),
      some.length > 1 ? `${some.length} files, added up` : `${some[0].name} (${some[0].format})`,
    ];
    const each = files.map((file) => option([file]));
    const others = files.filter((file) => file !== baseline);
    const sums = [others, chosen].filter((some) => some.length > 1).map(option);
    shown.show([...new Map([...sums, ...each])], option(chosen)[0]);
    base.show([["", "none: pick one to compare"], ...each], baseline?.id ?? "");
    base.element.hidden = files.length < 2;
    const { types } = chosen[0];
    const { name } = types.find((one) => one.name === get("type")) ?? types[0];
    type.show(
      types.map((one) => [one.name, `${one.name} (${one.unit})`]),
      name,
    );
    const side = { file: chosen.map(({ id }) => id), type: name };
    profile.update(remoteSource(side, baseline && { file: [baseline.id], type: name }));
  }

  return {
    element,
    update() {
      const opened = all("opened");
      const key = keyOf(opened);
      if (loaded === key) show();
      loader.load(
        key,
        (signal) => ask("files", { file: opened }, signal),
        (found) => {
          [files, loaded] = [found, key];
          show();
        },
      );
    },
  };
}
