// Small live charts. The shapes are SVG stretched over a box of 100 by 100, and the labels are
// HTML placed by percentages, so that a chart fits any width without being measured.

import { h } from "./dom.js";
import { HOUR, MINUTE, clock } from "./format.js";

const TIME_STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720].map((step) => step * MINUTE);
const percent = (fraction) => `${(100 * Math.min(Math.max(fraction, 0), 1)).toFixed(1)}%`;

/** The first round number that is not below the value. Its half is round too. */
export function roundUp(value) {
  if (!(value > 0)) return 1;
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * [1, 1.2, 1.6, 2, 2.4, 3, 4, 5, 6, 8, 10].find((step) => step * unit >= value);
}

function timeTicks(start, stop) {
  const step = TIME_STEPS.find((each) => (stop - start) / each <= 4.5) ?? 24 * HOUR;
  const zone = new Date(stop).getTimezoneOffset() * MINUTE;
  const first = Math.ceil((start - zone) / step) * step + zone;
  const count = Math.min(Math.floor((stop - first) / step) + 1, 8);
  return Array.from({ length: count }, (_, index) => first + index * step);
}

/** Each curve is {points: [[time, value, low, high]], faint, filled}. The last is drawn on top. */
function shapes(curves, { start, stop, top }) {
  const x = (time) => ((100 * (time - start)) / (stop - start || 1)).toFixed(1);
  const y = (value) => (100 - (100 * value) / top).toFixed(1);
  const trace = (points, column) => points.map((each) => `${x(each[0])},${y(each[column] ?? 0)}`);
  const paths = curves
    .filter(({ points }) => points.length)
    .map(({ points, faint, filled }) => {
      const line = trace(points, 1);
      const outline = [...trace(points, filled ? 1 : 3), ...trace(points, 2).reverse()];
      return [
        !faint && h("path.band", { d: `M${outline.join("L")}Z` }),
        h(faint ? "path.curve.faint" : "path.curve", { d: `M${line.join("L")}` }),
        !faint && h("path.tip", { d: `M${line.at(-1)}h0` }),
      ];
    });
  return h("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none" }, paths);
}

export function timeChart(curves, { start, stop, top, format, label }) {
  const level = (fraction) =>
    h(".level", { style: { bottom: percent(fraction) } }, h("span", format(top * fraction)));
  const mark = (time) =>
    h("span.time", { style: { left: percent((time - start) / (stop - start || 1)) } }, clock(time));
  return h(
    ".chart",
    { role: "img", "aria-label": label },
    shapes(curves, { start, stop, top }),
    [0, 0.5, 1].map(level),
    timeTicks(start, stop).map(mark),
  );
}

export function sparkline(points) {
  const top = 1.1 * Math.max(...points.map(([, value]) => value)) || 1;
  const frame = { start: points[0]?.[0], stop: points.at(-1)?.[0], top };
  const curves = points.length > 1 ? [{ points, filled: true }] : [];
  return h(".spark", { "aria-hidden": true }, shapes(curves, frame));
}

/** An estimate within its interval, on a scale from `min` to `max`. */
export function intervalBar({ value, low, high, min = 0, max }) {
  const at = (number) => percent((number - min) / (max - min));
  const style = { "--low": at(low), "--high": at(high), "--value": at(value), "--zero": at(0) };
  return h(min < 0 ? "span.interval.signed" : "span.interval", { style, "aria-hidden": true });
}

export const bar = (fraction) =>
  h("span.bar", { style: { "--value": percent(fraction) }, "aria-hidden": true });
