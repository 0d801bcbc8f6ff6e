// Numbers and text for Plotly, which draws after the server is done. Numbers read as in tracker/display.py.

const MILLIONS = [[1e12, "T"], [1e9, "G"], [1e6, "M"]];
const SCALES = {
  s: [[1, "s"], [1e-3, "ms"], [1e-6, "µs"]],
  bytes: [[2 ** 30, "GiB"], [2 ** 20, "MiB"], [2 ** 10, "KiB"], [1, "B"]],
  "bytes/s": [[1e12, "TB/s"], [1e9, "GB/s"], [1e6, "MB/s"]],
};
const whole = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });

function rounded(value, digits) {
  const size = Math.abs(value);
  return size >= (digits > 3 ? 1000 : 99.95) && size < 1e9 ? whole.format(value) : `${+value.toPrecision(digits)}`;
}

export function formatValue(unit, value, digits = 3) {
  if (unit === "%") return `${value > 0 ? "+" : ""}${rounded(value, digits)}%`;
  const scales = SCALES[unit] ?? (Math.abs(value) >= 1e6 ? MILLIONS : null);
  if (!scales) return rounded(value, digits) + (unit === "ratio" ? "×" : "");
  const [size, name] = scales.find(([size]) => Math.abs(value) >= size * 0.9995) ?? scales.at(-1);
  return `${rounded(value / size, digits)} ${name}`;
}

// Plotly reads tags and entities in every label, and makes links of some.
export function plain(text) {
  return `${text}`.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

export function clipped(text, most) {
  return text.length > most ? `${text.slice(0, most - 1)}…` : text;
}

function evenSteps(low, high, unit) {
  const base = unit === "bytes" ? 1024 ** Math.floor(Math.log2(Math.max(high, 1)) / 10) : 1;
  const rough = Math.max((high - low) / 6 / base, unit === "count" ? 1 : 0);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = base * power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 || 0 }, (_, i) => (first + i) * step);
}

function logSteps(low, high) {
  const [first, last] = [Math.floor(Math.log10(low)), Math.ceil(Math.log10(high))];
  const factors = high / low > 1000 ? [1] : high / low > 30 ? [1, 2, 5] : [1, 2, 3, 5, 7];
  const powers = Array.from({ length: last - first + 1 }, (_, i) => 10 ** (first + i));
  const sparse = powers.filter((_, i) => i % Math.ceil(powers.length / 8) === 0);
  return sparse.flatMap((power) => factors.map((factor) => factor * power));
}

// An axis that spans the values, with ticks in human units.
export function valueAxis(values, unit, { log = false, fromZero = false } = {}) {
  let [low, high] = fromZero && !log ? [0, 0] : [Infinity, -Infinity];
  for (const value of values) {
    if (value !== null && (!log || value > 0)) [low, high] = [Math.min(low, value), Math.max(high, value)];
  }
  if (low > high) return { visible: false, range: [0, 1] };
  const [from, to] = log ? [Math.log10(low), Math.log10(high)] : [low, high];
  const margin = (to - from) * 0.08 || (log ? 0.3 : Math.abs(to) * 0.1 || 1);
  const range = [fromZero && !log && from === 0 ? -margin / 4 : from - margin, to + margin];
  [low, high] = log ? range.map((end) => 10 ** end) : range;
  const tickvals = log && high / low > 5 ? logSteps(low, high) : evenSteps(low, high, unit);
  const ticktext = tickvals.map((value) => (value ? formatValue(unit, value, 6) : "0"));
  return { type: log ? "log" : "linear", range, tickvals, ticktext };
}
