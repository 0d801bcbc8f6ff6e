// A metric against a size, with a line for each setting of the other params.

import { clipped, formatValue, plain, valueAxis } from "./format.js";

export function drawGrowth(_figure, { x, y, curves }, theme, plot) {
  const traces = curves.map((curve, index) => {
    // One that later curves would hide is drawn wider, to show from under them.
    const under = Math.min(2, curves.slice(index + 1).filter((other) => `${[other.x, other.y]}` === `${[curve.x, curve.y]}`).length);
    const { color, dash, symbol } = theme.stroke(curve.style);
    return {
      name: plain(curve.name),
      x: curve.x,
      y: curve.y,
      mode: "lines+markers",
      opacity: curve.faint ? 0.6 : 1,
      line: { color, dash: curve.faint ? "2px,3px" : dash, width: (curve.faint ? 1.5 : 2) + 3 * under },
      marker: { color, size: 7 + 5 * under, symbol: symbol + (curve.faint ? "-open" : "") },
      hoverinfo: "text",
      hovertext: curve.y.map((value, i) => {
        const size = `${plain(x.label)} = ${formatValue(x.unit, curve.x[i])}`;
        return `<b>${formatValue(y.unit, value)}</b> at ${size}<br>${plain(clipped(curve.name, 80))}`;
      }),
    };
  });
  const sizes = [...new Set(curves.flatMap((curve) => curve.x))];
  const ticks = x.swept && sizes.length <= 12 ? { tickvals: sizes, ticktext: sizes.map(String) } : {};
  return plot(traces, {
    margin: { l: 56, r: 16, t: 8, b: 44 },
    xaxis: { ...valueAxis(sizes, x.unit, x), ...ticks, title: { text: plain(clipped(x.label, 40)), standoff: 6 } },
    yaxis: valueAxis(curves.flatMap((curve) => curve.y), y.unit, y),
  });
}
