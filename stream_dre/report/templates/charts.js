// Draws each .plot when it comes into view. The plots of a figure share a zoom.
const zooms = new Map();
const inView = new Set();
const drawnAs = new WeakMap();
const isTouch = matchMedia("(pointer: coarse)").matches;
// By milliseconds between ticks. Plotly's own add the year, and so run together on a phone.
const CLOCK_FORMATS = [
  { dtickrange: [1000, 59_999], value: "%H:%M:%S\n%b %-d" },
  { dtickrange: [60_000, 86_399_999], value: "%H:%M\n%b %-d" },
];

const asText = (text) => text.replace(/[&<>]/g, (sign) => `&#${sign.charCodeAt(0)};`);
const dateOf = (seconds) => new Date(seconds * 1000).toISOString().slice(0, -1);
const axisOf = (figure) => JSON.parse(figure.dataset.axis);
const rangeOf = (figure) => zooms.get(figure.id) ?? axisOf(figure).range;

function secondsOf(date) {
  const [day, time = "00:00"] = date.split(" ");
  return Date.parse(`${day}T${time}Z`) / 1000;
}

// A band is one outline for each run between gaps. A line goes through the extremes of each point.
function outline({ x, lows, highs, form }) {
  const points = [];
  let back = [];
  [...x, null].forEach((at, i) => {
    if (at === null) {
      points.push(...back.reverse(), [null, null]);
      back = [];
    } else if (form === "band") {
      points.push([at, highs[i]]);
      back.push([at, lows[i]]);
    } else {
      const ends = highs[i] < highs[i - 1] ? [highs[i], lows[i]] : [lows[i], highs[i]];
      points.push(...[...new Set(ends)].map((y) => [at, y]));
    }
  });
  return points;
}

// The y axis of a zoomed plot holds what is in view.
function limitsOf(panel, [start, end]) {
  const seen = (values, x) => values.filter((y, i) => y !== null && x[i] >= start && x[i] <= end);
  const values = panel.curves.flatMap(({ x, lows, highs }) => [
    ...seen(lows, x),
    ...seen(highs, x),
  ]);
  const [low, high] = [Math.min, Math.max].map((pick) => pick(...values, ...panel.levels));
  return high > low ? [low - 0.08 * (high - low), high + 0.08 * (high - low)] : panel.limits;
}

function tracesOf(panel, place, [start, end], [bottom, top], ink) {
  const format = new Intl.NumberFormat("en", { maximumSignificantDigits: panel.digits }).format;
  const trace = (points, style) => ({
    x: points.map(([x]) => (x === null ? null : place(x))),
    y: points.map(([, y]) => y),
    mode: "lines",
    hoverinfo: "skip",
    ...style,
  });
  const shaded = (color, opacity) => ({
    fill: "toself",
    fillcolor: color,
    line: { color, width: 1 },
    opacity,
  });

  const marks = {};
  for (const mark of panel.marks) (marks[mark.colour + mark.opacity] ??= []).push(mark);
  const traces = Object.values(marks).map((alike) => {
    const corners = ({ ends: [a, b] }) => [
      [a, bottom],
      [a, top],
      [b, top],
      [b, bottom],
      [null, null],
    ];
    return trace(alike.flatMap(corners), shaded(alike[0].colour, alike[0].opacity));
  });
  for (const curve of panel.curves) {
    const { colour: color, form, x, lows, highs } = curve;
    const line = { color, width: 1.4, dash: form === "dashes" ? "dash" : "solid" };
    traces.push(
      trace(
        outline(curve),
        form === "band"
          ? shaded(color, 0.3)
          : { line, mode: form === "dots" ? "markers" : "lines", marker: { color, size: 4 } },
      ),
    );
    // A line cannot show a reading that has a gap on both sides.
    const alone = x.flatMap((at, i) =>
      form !== "band" && x[i - 1] == null && x[i + 1] == null ? [[at, highs[i]]] : [],
    );
    if (alone.length) traces.push(trace(alone, { mode: "markers", marker: { color, size: 4 } }));
    // An unseen line carries the values under the pointer.
    const values = (i) => [...new Set([format(lows[i]), format(highs[i])])].join(" to ");
    const text = x.map((_, i) => asText(`${curve.label}: ${values(i)}`));
    const held = x.map((at, i) => [
      at,
      at === null ? null : Math.min(Math.max(highs[i], bottom), top),
    ]);
    traces.push(trace(held, { line: { color, width: 0 }, text, hoverinfo: "x+text" }));
  }
  for (const y of panel.levels)
    traces.push(
      trace(
        [
          [start, y],
          [end, y],
        ],
        { line: { color: ink, width: 1, dash: "dash" } },
      ),
    );
  return traces;
}

// The marks' texts, but for those that would touch.
function notesOf(panel, place, [start, end], width) {
  let freeFrom = start;
  return panel.marks.flatMap(({ ends: [x], text, colour }) => {
    if (!text || x < freeFrom || x > end) return [];
    freeFrom = x + ((end - start) * 30) / width;
    return {
      x: place(x),
      y: 1,
      yref: "paper",
      xanchor: "right",
      yanchor: "top",
      showarrow: false,
      text: asText(text),
      font: { color: colour },
    };
  });
}

function draw(plot) {
  const figure = plot.closest("figure");
  if (!figure?.isConnected || !window.Plotly) return;
  const range = rangeOf(figure);
  const {
    color: ink,
    backgroundColor: paper,
    borderTopColor: gridcolor,
    fontFamily,
  } = getComputedStyle(figure);
  const state = [plot.dataset.panel, range, plot.clientWidth, ink].join();
  if (drawnAs.get(plot) === state) return;

  const panel = JSON.parse(plot.dataset.panel);
  const { timed } = axisOf(figure);
  const place = timed ? dateOf : (row) => row;
  const limits = zooms.has(figure.id) && !panel.fixed ? limitsOf(panel, range) : panel.limits;
  const axis = { gridcolor, linecolor: gridcolor, showline: true, mirror: true, zeroline: false };
  const layout = {
    width: plot.clientWidth,
    height: plot.clientHeight,
    margin: { l: 56, r: 16, t: 4, b: timed ? 36 : 22 },
    font: { color: ink, family: fontFamily, size: 11 },
    paper_bgcolor: paper,
    plot_bgcolor: paper,
    showlegend: false,
    hovermode: "x unified",
    // On a phone a drag must scroll the page, and the buttons zoom.
    dragmode: isTouch ? false : "zoom",
    xaxis: {
      ...axis,
      type: timed ? "date" : "linear",
      range: range.map(place),
      nticks: Math.ceil(plot.clientWidth / 95),
      tickangle: 0,
      tickformatstops: timed ? CLOCK_FORMATS : [],
      hoverformat: timed ? "%a %-d %b, %H:%M:%S" : ",d",
      spikethickness: 1,
    },
    yaxis: {
      ...axis,
      range: limits,
      fixedrange: true,
      automargin: true,
      nticks: 6,
      separatethousands: true,
      exponentformat: "e",
      minexponent: 6,
    },
    annotations: notesOf(panel, place, range, plot.clientWidth),
  };
  const config = {
    displayModeBar: false,
    doubleClick: false,
    showTips: false,
    showAxisRangeEntryBoxes: false,
  };
  Plotly.react(plot, tracesOf(panel, place, range, limits, ink), layout, config);
  if (!drawnAs.has(plot)) {
    plot.on("plotly_relayout", (change) => {
      const ends = [change["xaxis.range[0]"], change["xaxis.range[1]"]];
      if (ends.includes(undefined)) return;
      zoom(
        plot.closest("figure"),
        ends.map((end) => (typeof end === "string" ? secondsOf(end) : end)),
      );
    });
  }
  drawnAs.set(plot, state);
}

// Without a range, it undoes the zoom.
function zoom(figure, range) {
  if (range) zooms.set(figure.id, range);
  else zooms.delete(figure.id);
  inView.forEach(draw);
  figure.dispatchEvent(new CustomEvent("zoom", { bubbles: true, detail: range }));
}

const watcher = new IntersectionObserver((changes) => {
  for (const { target, isIntersecting } of changes)
    inView[isIntersecting ? "add" : "delete"](target);
  inView.forEach(draw);
});

function drawCharts() {
  for (const key of document.querySelectorAll("[data-colour]"))
    key.style.color = key.dataset.colour;
  for (const plot of document.querySelectorAll(".plot")) watcher.observe(plot);
  inView.forEach(draw);
}

// Where each button moves the ends of the range, in its lengths.
const MOVES = { earlier: [-0.5, -0.5], later: [0.5, 0.5], in: [0.25, -0.25], out: [-0.5, 0.5] };

addEventListener("click", ({ target }) => {
  if (!target.matches(".zoom button")) return;
  const figure = target.closest("figure");
  const range = rangeOf(figure);
  zoom(
    figure,
    MOVES[target.value]?.map((move, i) => range[i] + move * (range[1] - range[0])),
  );
});
addEventListener("resize", drawCharts);
addEventListener("beforeprint", () => document.querySelectorAll(".plot").forEach(draw));
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawCharts);
// By then the deferred library has run.
addEventListener("DOMContentLoaded", drawCharts);
