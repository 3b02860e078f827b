// What shows where there are no profiles: the way to the latest ones, or how to send some.

import { rangeChanges } from "../controls/time-picker.js";
import { button, h } from "../core/dom.js";
import { localTime } from "../core/format.js";
import { notice } from "../core/loader.js";
import { resolveRange } from "../core/remote.js";
import { pageRange, serverAddress } from "../core/selection.js";
import { get, go } from "../core/state.js";
import { recall } from "../core/storage.js";

const HOUR = 3600e3;
const SERVER = serverAddress();

const RECIPES = new Map([
  [
    "Python",
    `# pip install pyroscope-io
import pyroscope

pyroscope.configure(
    application_name="my-service",
    server_address="${SERVER}",
    tags={"version": "1.0"},
)`,
  ],
  [
    "Go",
    `// go get github.com/grafana/pyroscope-go
import "github.com/grafana/pyroscope-go"

pyroscope.Start(pyroscope.Config{
    ApplicationName: "my-service",
    ServerAddress:   "${SERVER}",
    Tags:            map[string]string{"version": "1.0"},
})`,
  ],
  [
    "Java",
    `# pyroscope.jar is the Maven artifact io.pyroscope:agent
export PYROSCOPE_APPLICATION_NAME=my-service
export PYROSCOPE_SERVER_ADDRESS=${SERVER}
export PYROSCOPE_FORMAT=jfr
java -javaagent:pyroscope.jar -jar my-service.jar`,
  ],
  [
    "Node.js",
    `// npm install @pyroscope/nodejs
const Pyroscope = require("@pyroscope/nodejs");

Pyroscope.init({
  appName: "my-service",
  serverAddress: "${SERVER}",
  tags: { version: "1.0" },
});
Pyroscope.start();`,
  ],
  [
    "Ruby",
    `# gem install pyroscope
require "pyroscope"

Pyroscope.configure do |config|
  config.application_name = "my-service"
  config.server_address = "${SERVER}"
end`,
  ],
  [
    "curl",
    `printf 'main;parse 30\\nmain;render 70\\n' |
  curl --data-binary @- '${SERVER}/ingest?name=my-service'`,
  ],
]);

export function howToSend() {
  const language = RECIPES.has(get("language")) ? get("language") : "Python";
  const recipe = RECIPES.get(language) ?? "";
  const tabs = [...RECIPES.keys()].map((name) =>
    button(name, () => go({ language: name }, { replace: true }), {
      "aria-pressed": name === language,
    }),
  );
  const copy = button("Copy", async () => {
    await navigator.clipboard.writeText(recipe);
    copy.textContent = "Copied";
  });
  const password = "Give the client a token with the write scope, as its Basic password.";
  return h(
    "section",
    "card welcome",
    h("h1", {}, "Send your first profile"),
    h("p", {}, "Emberline takes profiles from Pyroscope's clients. Point one at this server:"),
    h("div", "toolbar", h("div", "segments", ...tabs), navigator.clipboard && copy),
    h("pre", {}, recipe),
    recall("token") && h("p", {}, password),
    h("p", "waiting", "Waiting for profiles. Meanwhile, drop a profile file here to view it."),
  );
}

/** Why a range shows no service. */
export async function noProfiles() {
  const { newest } = await resolveRange(pageRange());
  if (newest === null) {
    return notice("No profiles yet", h("a", { href: "#" }, "See how to send some"));
  }
  const until = Math.ceil((newest + 1) / 60e3) * 60e3;
  return notice(
    "No profiles in this time range",
    h("p", {}, `The newest is from ${localTime(newest)}.`),
    button("Show that hour", () => go(rangeChanges({ from: until - HOUR, until })), {
      class: "primary",
    }),
  );
}
