/** A 64-bit integer. One that a JavaScript number cannot hold exactly comes as a string. */
type Value = number | string;

/** A value v means v / 10 ** scale of the unit. */
interface Measure {
  /** What is measured, such as "samples". */
  type?: string;
  unit: string;
  scale: number;
}

/** Arrays "by side" have one entry, or in a comparison two: the baseline, then the other. */
interface Answer extends Measure {
  /** By side, the whole selection's value, of which every share is taken. */
  totals: Value[];
}

/** Nodes level by level, siblings together and by name. Node 0 is the root. */
interface Graph extends Answer {
  names: string[];
  parent: number[];
  /** An index into `names`; -1 is the root, and -2 a remainder. */
  name: number[];
  /** What siblings rank by, for `skip`. */
  weight: Value[];
  total: Value[][];
  own: Value[][];
}

interface Zoom {
  path: string[];
  /** Opens the remainder under `path` that stands beside so many children. */
  skip: number | null;
}

interface GraphRequest extends Zoom {
  shape: "down" | "inverted" | "callers" | "callees";
  /** The root of callers and callees. */
  name?: string;
}

interface FunctionTable extends Answer {
  names: string[];
  total: Value[][];
  own: Value[][];
}

interface Line {
  file: string;
  line: number;
  own: Value[];
  total: Value[];
}

interface Lines extends Answer {
  lines: Line[];
}

interface Matched extends Answer {
  matched: Value[];
}

interface Breakdown extends Measure {
  labels: { name: string; values: { value: string; total: Value }[] }[];
}

/** Answers questions about one selection, or two: from the server, or from an exported file. */
interface Source {
  /** Changes whenever the answers may. */
  key: string;
  sides: number;
  graph(request: GraphRequest, signal: AbortSignal): Promise<Graph>;
  table(signal: AbortSignal): Promise<FunctionTable>;
  match(regex: string, signal: AbortSignal): Promise<Matched>;
  lines(name: string, signal: AbortSignal): Promise<Lines>;
  breakdown?(name: string, signal: AbortSignal): Promise<Breakdown>;
  download?(format: string, request: GraphRequest): Promise<Blob>;
}

/** Stored profiles, which may be narrowed to some requests or to one; or opened files. */
type Side =
  | { query: string; from: string; until: string; endpoint?: string[]; span_id?: string }
  | { file: string[]; type: string };

/** In Unix milliseconds. */
interface Span {
  from: number;
  until: number;
}

interface ResolvedRange extends Span {
  /** The time of the newest profile, in any range. */
  newest: number | null;
}

interface Service {
  name: string;
  types: string[];
}

interface Label {
  name: string;
  /** Some or all of `count` values. */
  values: string[];
  count: number;
}

interface Rates extends Span {
  /** Point k is for the milliseconds from start + k * step. */
  start: number;
  step: number;
  /** Values are per second, and not amounts at a moment. */
  is_rate: boolean;
  /** The value null stands for all the lines too small to have one of their own. */
  lines: { value: string | null; mean: number; points: number[] }[];
}

interface OpenedFile {
  id: string;
  name: string;
  format: string;
  /** The default comes first. */
  types: { name: string; unit: string }[];
}

/** A part of the page that follows the URL. */
interface Part {
  element: HTMLElement;
  update(): void;
  /** Its next update is about something else, so no answer on its way may be kept. */
  leave?(): void;
}

type Changes = Record<string, string | number | string[] | null>;

/** What the sampler saw of some requests. `samples` is null if the type does not count them. */
interface Sampled {
  samples: number | null;
  value: Value;
}

/** Durations are in nanoseconds, and null where there are no requests. */
interface RequestSummary extends Sampled {
  count: number;
  errors: number;
  total_duration: Value;
  p50: number;
  p90: number;
  p95: number;
  p99: number;
  max: number;
}

interface Endpoint extends RequestSummary {
  service: string;
  name: string;
}

interface Endpoints {
  endpoints: Endpoint[];
  endpoint_count: number;
}

interface ListedRequest extends Sampled {
  trace_id: string;
  span_id: string;
  start: Value;
  duration: number;
  error: boolean;
}

interface Requests extends RequestSummary {
  /** How many have a sample. */
  sampled: number;
  histogram: { bounds: number[]; counts: number[] };
  /** The slowest. */
  requests: ListedRequest[];
}

type Attributes = Record<string, unknown>;

/** Times are in Unix nanoseconds. */
interface TraceSpan extends Sampled {
  span_id: string;
  parent_id: string | null;
  service: string;
  resource: number;
  name: string;
  kind: string;
  start: Value;
  duration: number;
  status: "unset" | "ok" | "error";
  status_message: string;
  is_request: boolean;
  attributes: Attributes;
  events: { time: Value; name: string; attributes: Attributes }[];
  links: { trace_id: string; span_id: string }[];
}

interface TraceLog {
  time: Value;
  span_id: string | null;
  severity: string;
  severity_number: number;
  body: unknown;
  attributes: Attributes;
}

interface Trace {
  trace_id: string;
  /** A range that holds its samples. */
  from: Value;
  until: Value;
  resources: { attributes: Attributes }[];
  spans: TraceSpan[];
  logs: TraceLog[];
}
