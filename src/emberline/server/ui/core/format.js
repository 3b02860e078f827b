// Numbers, units and times as people read them.

/** @typedef {[size: number, suffix: string][]} Ladder Largest first. */

/** @type {Ladder} */
const TIME = [
  [86400e9, " d"],
  [3600e9, " h"],
  [60e9, " min"],
  [1e9, " s"],
  [1e6, " ms"],
  [1e3, " µs"],
  [1, " ns"],
];
/** @type {Ladder} */
const BYTES = [" PiB", " TiB", " GiB", " MiB", " KiB", " B"].map((u, i) => [1024 ** (5 - i), u]);
/** @type {Ladder} */
const COUNT = ["T", "B", "M", "k", ""].map((u, i) => [1000 ** (4 - i), u]);
const NANOSECONDS = new Map([
  ["nanoseconds", 1],
  ["microseconds", 1e3],
  ["milliseconds", 1e6],
  ["seconds", 1e9],
]);
const THREE_DIGITS = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 3 });

/** @param {number} value */
function rounded(value) {
  return (Math.abs(value) < 100 ? THREE_DIGITS.format(value) : value.toFixed(0)).replace("-", "−");
}

/** @param {number} value @param {Ladder} ladder */
function climb(value, ladder) {
  const [size, suffix] = ladder.find(([one]) => Math.abs(value) >= one) ?? ladder.slice(-1)[0];
  return rounded(value / size) + suffix;
}

/** To three digits: "1.25 s". @param {Value} value @param {Measure} measure */
export function amount(value, { unit, scale }) {
  const number = Number(value) / 10 ** scale;
  const nanoseconds = NANOSECONDS.get(unit);
  if (number === 0) return "0";
  if (nanoseconds) return climb(number * nanoseconds, TIME);
  if (unit === "bytes") return climb(number, BYTES);
  return Number.isInteger(number) && Math.abs(number) < 1e5
    ? exactly(value, { unit: "", scale })
    : climb(number, COUNT);
}

/** With every digit: "1,250,000,001 nanoseconds". @param {Value} value @param {Measure} measure */
export function exactly(value, { type, unit, scale }) {
  const digits = String(value)
    .replace("-", "")
    .padStart(scale + 1, "0");
  const point = digits.length - scale;
  const whole = BigInt(digits.slice(0, point)).toLocaleString("en-US");
  const fraction = `.${digits.slice(point)}`.replace(/\.?0*$/, "");
  const suffix = unit === "count" ? type : unit;
  return `${Number(value) < 0 ? "−" : ""}${whole}${fraction}${suffix ? ` ${suffix}` : ""}`;
}

/** A total of 0 has no shares. @param {Value} part @param {Value} whole */
export function shareOf(part, whole) {
  return Number(whole) === 0 ? 0 : Number(part) / Number(whole);
}

/** Never rounds some to none, or most to all. @param {number} share */
export function percent(share) {
  if (share > 0.9995 && share < 1) return ">99.9%";
  if (share !== 0 && Math.abs(share) < 1e-6) return share < 0 ? ">−0.0001%" : "<0.0001%";
  const digits = Math.abs(share) < 0.01 ? 2 : 3;
  return `${rounded(Number((share * 100).toPrecision(digits)))}%`;
}

/** Orders two values exactly, also past 2 ** 53. @param {Value} a @param {Value} b */
export function compareValues(a, b) {
  return Number(a) - Number(b) || (a === b ? 0 : Number(BigInt(a) - BigInt(b)));
}

/** A point of a timeline. @param {number} value @param {string} type @param {boolean} isRate */
export function rate(value, type, isRate) {
  const [, sampleType, unit] = type.split(":");
  const nanoseconds = NANOSECONDS.get(unit);
  if (isRate && nanoseconds && sampleType === "cpu") {
    const cores = rounded((value * nanoseconds) / 1e9);
    return `${cores} ${cores === "1" ? "core" : "cores"}`;
  }
  return amount(value, { unit, scale: 0 }) + (isRate ? "/s" : "");
}

/** The next round number up, for an axis. @param {number} value @param {string} type */
export function roundUp(value, type) {
  const isBytes = type.split(":")[2] === "bytes";
  const base = (isBytes && BYTES.find(([size]) => value >= size)?.[0]) || 1;
  const power = base * 10 ** Math.floor(Math.log10(value / base));
  return power * ([1, 1.2, 1.6, 2, 3, 4, 5, 6, 8].find((n) => n * power >= value) ?? 10);
}

/** "2026-01-31 12:00:00", in the browser's time zone. @param {number} time */
export function localTime(time) {
  const shifted = new Date(time - new Date(time).getTimezoneOffset() * 60e3);
  return shifted.toISOString().slice(0, 19).replace("T", " ");
}

/** @param {Span} span */
export function spanText({ from, until }) {
  const [start, end] = [localTime(from), localTime(until)];
  return `${start} – ${start.slice(0, 10) === end.slice(0, 10) ? end.slice(11) : end}`;
}

/** A function's name without the import path or Java package before it. @param {string} name */
export function shortName(name) {
  return name.replace(/^(?:[\w.@-]+\/)+(?=[\w$-]+:?\.)|^(?:[a-z]\w*\.){2,}(?=[A-Z][\w$]*\.)/, "");
}

const TYPE_NAMES = new Map([
  ["process_cpu:cpu", "CPU time"],
  ["process_cpu:samples", "CPU samples"],
  ["wall:wall", "Wall time"],
  ["memory:alloc_space", "Allocated bytes"],
  ["memory:alloc_objects", "Allocated objects"],
  ["memory:inuse_space", "Bytes in use"],
  ["memory:inuse_objects", "Objects in use"],
]);

/** @param {string} type Such as process_cpu:cpu:nanoseconds:cpu:nanoseconds. */
export function typeName(type) {
  const [name, sampleType = name] = type.split(":");
  const plain = name === sampleType ? name : `${name} · ${sampleType}`;
  return TYPE_NAMES.get(`${name}:${sampleType}`) ?? plain;
}

/** The type that a visitor most likely wants first. @param {string[]} types */
export function defaultType(types) {
  const likely = [...TYPE_NAMES.keys()].flatMap((name) =>
    types.filter((type) => type.startsWith(`${name}:`)),
  );
  return likely[0] ?? types[0];
}
