// Draws each figure as it nears the screen, in the page's colours.

import { drawGrowth } from "./growth.js";
import { drawTrend } from "./trend.js";

const DRAW = { trend: drawTrend, growth: drawGrowth };
const CONFIG = { displayModeBar: false, showSendToCloud: false, responsive: true, showTips: false, doubleClick: "reset" };
const DASHES = ["solid", "6px,3px", "2px,3px"];
const SYMBOLS = ["circle", "square", "diamond"];

function readTheme() {
  const probe = document.body.appendChild(document.createElement("span"));
  const colour = (name) => {
    probe.style.color = `var(--${name})`;
    return getComputedStyle(probe).color;
  };
  const names = ["card", "rule", "edge", "text", "muted", "worse", "better"];
  const theme = Object.fromEntries(names.map((name) => [name, colour(name)]));
  const palette = Array.from({ length: 8 }, (_, i) => colour(`c${i}`));
  probe.remove();
  theme.stroke = (style) => ({ color: palette[style[0]], dash: DASHES[style[1]], symbol: SYMBOLS[style[1]] });
  return theme;
}

function plot(element, traces, layout) {
  const font = { family: getComputedStyle(document.body).fontFamily, size: 12, color: theme.muted };
  const axis = { gridcolor: theme.rule, linecolor: theme.edge, zeroline: false, automargin: true, fixedrange: true };
  const look = {
    font,
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    margin: { l: 56, r: 16, t: 20, b: 32 },
    showlegend: false,
    hovermode: "closest",
    hoverlabel: { bgcolor: theme.card, bordercolor: theme.edge, align: "left", font: { ...font, color: theme.text } },
  };
  const axes = {
    xaxis: { ...axis, showline: true, ticks: "outside", ticklen: 4, tickcolor: theme.edge, ...layout.xaxis },
    yaxis: { ...axis, ticklabelstandoff: 6, ...layout.yaxis },
  };
  return Plotly.newPlot(element, traces, { ...look, ...layout, ...axes }, CONFIG);
}

async function draw(figure) {
  if (figure.dataset.from) {
    const response = await fetch(figure.dataset.from).catch(() => null);
    if (!response?.ok) {
      figure.textContent = "This chart could not be loaded. Reload the page to try again.";
      return;
    }
    figure.innerHTML = await response.text();
    delete figure.dataset.from;
  }
  const element = figure.querySelector(".plot");
  if (!element) return;
  const spec = JSON.parse(figure.querySelector("script").textContent);
  await DRAW[figure.dataset.chart](figure, spec, theme, (traces, layout) => plot(element, traces, layout));
  figure.classList.add("drawn");
  requestAnimationFrame(() => setTimeout(() => performance.mark("drawn", { detail: figure.getBoundingClientRect().top })));
}

let theme = readTheme();
let queue = Promise.resolve();
// One at a time, with a pause in which the browser shows the one before.
function enqueue(figure) {
  queue = queue.then(() => draw(figure)).catch(reportError).then(() => new Promise((done) => setTimeout(done)));
}

const nearing = new IntersectionObserver(
  (entries) => {
    for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
      nearing.unobserve(target);
      enqueue(target);
    }
  },
  { rootMargin: "200px" },
);
document.querySelectorAll("[data-chart]").forEach((figure) => nearing.observe(figure));

matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
  theme = readTheme();
  document.querySelectorAll("[data-chart].drawn").forEach(enqueue);
});
