// A frame's colour: by its package, or in a comparison by its change.

// Mostly embers, with a few cool hues so that neighbouring packages stay apart.
const HUES = [22, 36, 48, 8, 28, 352, 42, 14, 168, 205, 92, 268, 325, 188];
const CHANGE_STEPS = 6;

/** An opaque pixel, as a Uint32Array over an ImageData holds it. @param {number[]} rgb */
function pixel(rgb) {
  return new Uint32Array(new Uint8ClampedArray([...rgb, 255]).buffer)[0];
}

/** @param {number} hue In degrees. @param {number} saturation @param {number} lightness */
function hslPixel(hue, saturation, lightness) {
  const reach = saturation * Math.min(lightness, 1 - lightness);
  const channels = [0, 120, 240].map((own) => {
    const distance = Math.abs(((hue - own + 540) % 360) - 180);
    return 255 * (lightness + reach * Math.min(Math.max((90 - distance) / 30, -1), 1));
  });
  return pixel(channels);
}

/** Fills are pixels, and texts CSS colours. @param {boolean} dark */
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
    return pixel(same.map((from, at) => from + (end[at] - from) * strength));
  });
  return {
    packages: HUES.map((hue) => {
      const isWarm = hue < 60 || hue > 340;
      if (dark) return isWarm ? hslPixel(hue, 0.72, 0.62) : hslPixel(hue, 0.36, 0.6);
      return isWarm ? hslPixel(hue, 0.92, 0.74) : hslPixel(hue, 0.48, 0.75);
    }),
    changes,
    plain: pixel(dark ? [156, 160, 170] : [226, 227, 231]),
    muted: pixel(dark ? [44, 47, 55] : [237, 237, 241]),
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
