import { h, svg } from "../core/dom.js";

/** The mark and the name. @param {string | null} href */
export function brand(href) {
  const bars = [
    { x: 2, y: 16, width: 20, fill: "#dc4a12" },
    { x: 4, y: 9.5, width: 13, fill: "#f57f22" },
    { x: 8, y: 3, width: 6, fill: "#fbb83c" },
  ].map((bar) => svg("rect", { ...bar, height: 5, rx: 1.5 }));
  const mark = svg("svg", { viewBox: "0 0 24 24", "aria-hidden": true }, ...bars);
  return h("a", { class: "brand", href }, mark, "Emberline");
}
