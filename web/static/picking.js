// Opening a point's run and comparing two points, by mouse, touch or keyboard.

const root = document.body.dataset.root;

export function makePickable(figure, element, runs, placeName) {
  const button = figure.querySelector("[data-pick]");
  const status = figure.querySelector("[role=status]");
  let first = null;
  const picking = () => button?.ariaPressed === "true";

  function setPicking(on) {
    first = null;
    if (button) button.ariaPressed = `${on}`;
    status.textContent = on ? "Pick the first point." : "";
  }

  function choose(at, toCompare) {
    if (!button || (!toCompare && !picking())) {
      location.href = `${root}/runs/${encodeURIComponent(runs[at])}`;
    } else if (first === null || first === at) {
      setPicking(true);
      first = at;
      status.textContent = `From ${placeName(at)}. Pick the second point.`;
    } else {
      const [base, head] = [runs[Math.min(first, at)], runs[Math.max(first, at)]];
      location.href = `${root}/compare?${new URLSearchParams({ base, head })}`;
    }
  }

  if (button) button.onclick = () => setPicking(!picking());
  element.on("plotly_click", ({ points, event }) => choose(points[0].customdata, event.shiftKey));

  const stops = element.data.flatMap((trace, curve) => {
    const points = trace.customdata ? [...trace.y.keys()].filter((i) => trace.y[i] !== null) : [];
    return points.length ? [{ trace, curve, points }] : [];
  });
  let [row, column] = [0, Infinity];
  element.onkeydown = (event) => {
    const move = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0], Home: [0, -Infinity], End: [0, 1e9] }[event.key];
    if (event.key === "Escape") return setPicking(false);
    if (!stops.length || event.altKey || (!move && event.key !== "Enter" && event.key !== " ")) return;
    event.preventDefault();
    row = (row + (move?.[0] ?? 0) + stops.length) % stops.length;
    const { trace, curve, points } = stops[row];
    column = Math.max(0, Math.min(points.length - 1, column === Infinity && event.key !== "Home" ? 1e9 : Math.min(column, 1e9) + (move?.[1] ?? 0)));
    const point = points[column];
    if (!move) return choose(trace.customdata[point], event.key === " ");
    Plotly.Fx.hover(element, [{ curveNumber: curve, pointNumber: point }], `x${trace.yaxis ?? "y"}`);
    if (!picking()) status.textContent = element.querySelector(".hovertext")?.textContent ?? "";
  };
  element.onblur = () => Plotly.Fx.unhover(element);
}
