// A workload's history: a line for each case, with its spread and with what happened along the way.

import { clipped, formatValue, plain, valueAxis } from "./format.js";
import { makePickable } from "./picking.js";

const FEW_POINTS = 40;
const TROUBLE_SYMBOLS = { timeout: "hourglass", skipped: "line-ew-open", "nothing compiled": "circle-open" };

const stamp = (time) => new Date(time).toISOString().slice(0, 16).replace("T", " ");

function placeName({ commits, times, torch }, at) {
  const parts = [commits[at], torch[at] && `torch ${clipped(torch[at], 40)}`, `${stamp(times[at])} UTC`];
  return parts.filter(Boolean).join(" · ");
}

// Commits and versions are numbered, since Plotly would take "2.10" or "1234e56" for a number.
function horizontal({ x, places }, width) {
  if (x === "date") return { xs: places.times.map(stamp), axis: { type: "date", nticks: Math.floor(width / 110) } };
  let xs = places.ranks;
  const oneDay = places.times.at(-1) - places.times[0] < 2 * 86400e3;
  const day = (time) => new Date(time).toUTCString().slice(5, oneDay ? 11 : 16) + (oneDay ? stamp(time).slice(10) : "");
  let labels = places.commits.map((sha, at) => sha ?? day(places.times[at]));
  if (x === "torch") {
    labels = places.torch.map((version) => version ?? "unknown");
    const numbers = new Map([...new Set(labels)].map((label, number) => [label, number]));
    xs = labels.map((label) => numbers.get(label));
    labels = labels.map((label) => label.replace(/(\.post\d+)?(\+cpu)?$/, ""));
  }
  labels = labels.map((label) => clipped(label, 20));
  const last = Math.max(...xs);
  const room = (Math.max(...labels.map((label) => label.length)) * 7 + 24) / (width - 72);
  const ticks = (from, to) => {
    const [tickvals, ticktext] = [[], []];
    xs.forEach((value, at) => {
      if (value >= from && value - (tickvals.at(-1) ?? -Infinity) >= (to - from) * room) {
        tickvals.push(value);
        ticktext.push(plain(labels[at]));
      }
    });
    return { tickvals, ticktext };
  };
  const margin = Math.max(0.3, last * 0.015);
  return { xs, ticks, axis: { type: "linear", range: [-margin, last + margin], tickangle: 0, ...ticks(-margin, last + margin) } };
}

function scaling(line, scale) {
  if (scale !== "percent") return (value) => value;
  const first = line.values.find(Boolean);
  return (value) => (value === null ? null : first ? ((value - first) / Math.abs(first)) * 100 : 0);
}

function lineTraces(line, spec, xs, theme) {
  const { color, dash, symbol } = theme.stroke(line.style);
  const scaled = scaling(line, spec.scale);
  const order = line.at.map((_, i) => i);
  if (spec.x !== "commit") order.sort((a, b) => (xs[line.at[a]] > xs[line.at[b]]) - (xs[line.at[a]] < xs[line.at[b]]));
  const column = (values) => order.map((i) => scaled(values[i]));
  const [x, y, lows, highs] = [order.map((i) => xs[line.at[i]]), column(line.values), column(line.lows), column(line.highs)];
  const human = (value) => formatValue(spec.unit, value);
  const describe = (i) => {
    if (line.values[i] === null) return "";
    const spread = line.lows[i] < line.highs[i] ? ` (${human(line.lows[i])} to ${human(line.highs[i])})` : "";
    const load = line.under_load.includes(i) ? "<br>measured under load" : "";
    const where = plain(placeName(spec.places, line.at[i]));
    return `<b>${human(line.values[i])}</b>${spread}<br>${plain(clipped(line.name, 80))}<br>${where}${load}`;
  };
  const few = x.length <= FEW_POINTS;
  const alone = (i) => (y[i - 1] ?? null) === null && (y[i + 1] ?? null) === null;
  const dotted = few || y.some((value, i) => value !== null && alone(i));
  const trace = {
    name: plain(line.name),
    x,
    y,
    customdata: order.map((i) => line.at[i]),
    mode: dotted ? "lines+markers" : "lines",
    line: { color, dash, width: few ? 2 : 1.5 },
    marker: { color, symbol, size: few ? 7 : y.map((_, i) => (alone(i) ? 5 : 0)), opacity: 1, line: { width: 0 } },
    hoverinfo: "text",
    hovertext: order.map(describe),
    meta: { extent: [...lows, ...highs] },
  };
  if (few) {
    const [array, arrayminus] = [highs.map((high, i) => high - y[i]), lows.map((low, i) => y[i] - low)];
    return [{ ...trace, error_y: { symmetric: false, array, arrayminus, color, thickness: 1, width: 0 } }];
  }
  // One outline for each unbroken stretch: along the highs, and back along the lows.
  const band = { x: [], y: [] };
  for (let start = 0, end = 0; end <= y.length; end++) {
    if ((y[end] ?? null) !== null) continue;
    band.x.push(...x.slice(start, end), ...x.slice(start, end).reverse(), null);
    band.y.push(...highs.slice(start, end), ...lows.slice(start, end).reverse(), null);
    start = end + 1;
  }
  const fillcolor = color.replace("rgb(", "rgba(").replace(")", ", 0.16)");
  return [{ ...band, mode: "lines", line: { width: 0 }, fill: "toself", fillcolor, hoverinfo: "skip" }, trace];
}

function markTrace(marks, spec, xs, y, marker) {
  const describe = ({ line, at, text }) =>
    [`<b>${plain(text)}</b>`, plain(clipped(spec.lines[line].name, 80)), plain(placeName(spec.places, at))].join("<br>");
  return {
    x: marks.map(({ at }) => xs[at]),
    y: marks.map(y),
    customdata: marks.map(({ at }) => at),
    mode: "markers",
    marker,
    cliponaxis: false,
    hoverinfo: "text",
    hovertext: marks.map(describe),
  };
}

function markTraces(spec, xs, theme) {
  const { changes, troubles, lines } = spec;
  const changed = markTrace(changes, spec, xs, ({ line, value }) => scaling(lines[line], spec.scale)(value), {
    symbol: changes.map(({ rose }) => (rose ? "triangle-up" : "triangle-down")),
    color: changes.map(({ tone }) => theme[tone]),
    size: 14,
    line: { color: theme.card, width: 1.5 },
  });
  // A failure has no value, and must not look like a fast compile: it goes above the lines.
  const rows = [...new Set(troubles.map(({ line }) => line))];
  const troubled = markTrace(troubles, spec, xs, ({ line }) => (rows.indexOf(line) + 0.5) / rows.length, {
    symbol: troubles.map(({ text }) => TROUBLE_SYMBOLS[text] ?? "x"),
    color: troubles.map(({ line }) => theme.stroke(lines[line].style).color),
    size: 9,
  });
  return [changed, { ...troubled, yaxis: "y2" }].filter((trace) => trace.x.length);
}

function eventMarks(events, xs, width, theme) {
  const number = (x) => (typeof x === "string" ? Date.parse(x) : x);
  const [first, last] = [Math.min, Math.max].map((end) => end(...xs.map(number)));
  let taken = -Infinity;
  const shapes = events.map(({ at }) => ({
    type: "line", x0: xs[at], x1: xs[at], yref: "paper", y0: 0, y1: 1, layer: "below",
    line: { color: theme.edge, width: 1, dash: "3px,3px" },
  }));
  const annotations = events.map(({ at, text }) => {
    const pixel = ((number(xs[at]) - first) / (last - first || 1)) * (width - 72);
    const size = clipped(text, 40).length * 6 + 8;
    const left = Math.max(-8, Math.min(pixel - size / 2, width - 72 - size));
    const fits = left >= taken;
    taken = fits ? left + size : taken;
    return {
      x: xs[at], yref: "paper", y: 1, yanchor: "bottom", showarrow: false, font: { size: 11 },
      text: fits ? plain(clipped(text, 40)) : "·", hovertext: plain(text), xshift: fits ? left + size / 2 - pixel : 0,
    };
  });
  return { shapes, annotations };
}

// The zoom of each chart is kept in the URL's fragment.
function keepZoom(element, id, ticks) {
  const zooms = () => new URLSearchParams(location.hash.slice(1));
  element.on("plotly_relayout", (change) => {
    const range = change["xaxis.range"] ?? [change["xaxis.range[0]"], change["xaxis.range[1]"]];
    if (range[0] === undefined && !change["xaxis.autorange"]) return;
    const all = zooms();
    if (range[0] === undefined) all.delete(id);
    else all.set(id, range.join());
    history.replaceState(null, "", all.size ? `#${all}` : location.pathname + location.search);
    if (ticks) {
      const { tickvals, ticktext } = ticks(...element.layout.xaxis.range.map(Number));
      Plotly.relayout(element, { "xaxis.tickvals": tickvals, "xaxis.ticktext": ticktext });
    }
  });
  const kept = zooms().get(id)?.split(",");
  return kept?.length === 2 && Plotly.relayout(element, { "xaxis.range": kept });
}

export async function drawTrend(figure, spec, theme, plot) {
  const width = figure.querySelector(".plot").clientWidth;
  const { xs, ticks, axis } = horizontal(spec, width);
  const lines = spec.lines.flatMap((line) => lineTraces(line, spec, xs, theme));
  const extent = lines.flatMap((trace) => trace.meta?.extent ?? []);
  const unit = spec.scale === "percent" ? "%" : spec.unit;
  const troubled = new Set(spec.troubles.map(({ line }) => line)).size;
  const strip = Math.min(0.3, troubled * 0.05);
  const element = await plot([...lines, ...markTraces(spec, xs, theme)], {
    xaxis: { ...axis, showgrid: false, fixedrange: matchMedia("(pointer: coarse)").matches },
    yaxis: { ...valueAxis(extent, unit, { log: spec.scale === "log", fromZero: true }), domain: [0, 1 - strip] },
    ...(troubled && { yaxis2: { domain: [1 - strip, 1], range: [0, 1], visible: false, fixedrange: true } }),
    ...eventMarks(spec.events, xs, width, theme),
  });
  makePickable(figure, element, spec.places.runs, (at) => placeName(spec.places, at));
  await keepZoom(element, `zoom-${spec.id}`, ticks);
}
