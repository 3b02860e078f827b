// The exported page: one profile or comparison, with no server behind it.

import { brand } from "../controls/brand.js";
import { hideTooltip } from "../controls/tooltip.js";
import { h } from "../core/dom.js";
import { Loader } from "../core/loader.js";
import { onChange } from "../core/state.js";
import { themeButton } from "../core/theme.js";
import { ProfileView } from "../profile/view.js";
import { embeddedSource } from "./source.js";

const profile = new ProfileView();
const main = h("main", {}, profile.element);
const title = h("h1", "title", document.title);
document.body.append(
  h("header", "top", brand(null), title, h("div", "group", themeButton())),
  main,
);

new Loader(main).load("", embeddedSource, (source) => {
  onChange(hideTooltip);
  onChange(() => profile.update(source));
  profile.update(source);
});
