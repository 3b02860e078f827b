// The one tooltip, kept inside the window.

import { fill, h, styled } from "../core/dom.js";

const GAP = 14;
const tooltip = h("div", { class: "tooltip", role: "tooltip", hidden: true });

/** @param {number} x @param {number} y @param {import("../core/dom.js").Child[]} content */
export function showTooltip(x, y, ...content) {
  fill(tooltip, ...content);
  if (!tooltip.isConnected) document.body.append(tooltip);
  tooltip.hidden = false;
  const { offsetWidth: width, offsetHeight: height } = tooltip;
  const left = Math.max(Math.min(x + GAP, innerWidth - width - GAP), 0);
  const top = y + GAP + height > innerHeight ? Math.max(y - GAP - height, 0) : y + GAP;
  styled(tooltip, { translate: `${left}px ${top}px` });
}

export function hideTooltip() {
  tooltip.hidden = true;
}
