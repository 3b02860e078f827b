// A frame's colour: by its package, or in a comparison by its change.

// Mostly embers, with a few cool hues so that neighbouring packages stay apart.
const HUES = [22, 36, 48, 8, 28, 352, 42, 14, 168, 205, 92, 268, 325, 188];
const CHANGE_STEPS = 6;

/** @param {boolean} dark */
function makePalette(dark) {
  /** Orange and blue, which every common kind of colour blindness tells apart. */
  const [same, more, less] = dark
    ? [
        [156, 160, 170],
        [240, 132, 40],
        [74, 150, 236],
      ]
    : [
        [224, 225, 229],
        [247, 140, 48],
        [92, 164, 240],
      ];
  const changes = Array.from({ length: 2 * CHANGE_STEPS + 1 }, (_, index) => {
    const strength = Math.abs(index - CHANGE_STEPS) / CHANGE_STEPS;
    const end = index < CHANGE_STEPS ? less : more;
    return `rgb(${same.map((from, at) => Math.round(from + (end[at] - from) * strength)).join(" ")})`;
  });
  return {
    packages: HUES.map((hue) => {
      const isWarm = hue < 60 || hue > 340;
      if (dark) return `hsl(${hue} ${isWarm ? "72% 62%" : "36% 60%"})`;
      return `hsl(${hue} ${isWarm ? "92% 74%" : "48% 75%"})`;
    }),
    changes,
    plain: dark ? "#9ca0aa" : "#e2e3e7",
    muted: dark ? "#2c2f37" : "#ededf1",
    text: "#1c1814",
    mutedText: dark ? "#aab0ba" : "#5d616b",
  };
}

const PALETTES = [makePalette(false), makePalette(true)];

/** @typedef {ReturnType<typeof makePalette>} Palette */

/** @param {boolean} dark */
export function palette(dark) {
  return PALETTES[Number(dark)];
}

const PACKAGE_PATTERNS = [
  /\(([^()]+\.\w+)(?::\d+)?\)$/, // work (shop/cart.py:12)
  /^(\S+\.\w+):/, // shop/cart.js:work:12
  /^<?([\w:]+?)::/, // tokio::runtime::park
  /^((?:[a-z_]\w*[./])+)[A-Z][\w$]*:?\.[\w<$]/, // java.util.HashMap.get, java/util/HashMap.get
  /^((?:[^\s(]*\/)?[^.\s/]+)\./, // net/http.(*conn).serve, Shop.checkout
];

/** The package, module or class that a name tells of; or else the name. @param {string} name */
export function packageOf(name) {
  if (name.startsWith("0x")) return "0x";
  const start = name.slice(0, 300);
  for (const pattern of PACKAGE_PATTERNS) {
    const found = pattern.exec(start);
    if (found) return found[1].replace(/[./]$/, "");
  }
  return name;
}

/** An index into a palette's `packages`. @param {string} name */
export function packageColour(name) {
  let hash = 0x811c9dc5;
  for (const letter of packageOf(name)) hash = Math.imul(hash ^ letter.charCodeAt(0), 0x1000193);
  return (hash >>> 8) % HUES.length;
}

/** An index into a palette's `changes`. @param {number} base @param {number} next */
export function changeColour(base, next) {
  const change = (next - base) / (Math.max(Math.abs(base), Math.abs(next)) || 1);
  return CHANGE_STEPS + Math.round(Math.min(Math.max(change, -1), 1) * CHANGE_STEPS);
}
