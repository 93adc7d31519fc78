// Pieces that several panels use.

import { intervalBar, sparkline } from "../charts.js";
import { h } from "../dom.js";
import { capital, rate } from "../format.js";

export function tile({ label, value, note, tone, points, figure, href }) {
  return h(
    `${href ? "a" : ""}.card.tile${tone ? `.${tone}` : ""}`,
    { href },
    h("span.tile-label", label),
    h(tone ? "strong.number.toned" : "strong.number", value),
    points ? sparkline(points) : figure,
    h("span.tile-note", note),
  );
}

/** The cells of a row of class `story`. `top` is the end of the interval's scale. */
export function storyCells({ item, title, ctr, low, high }, place, top) {
  return [
    h("span.place", place + 1),
    h("span.title.clip", { title: title ? `${title} (${item})` : item, dir: "auto" }, title || item),
    h("strong.number", rate(ctr)),
    intervalBar({ value: ctr, low, high, max: top }),
    h("span.range.number", `${rate(low).slice(0, -1)}–${rate(high)}`),
  ];
}

/** "topic=music" is "music", but a number or a flag means nothing without its name. */
export function valueOf(feature) {
  const value = feature.slice(feature.indexOf("=") + 1);
  return /^(true|false|[-<>\d].*)$/.test(value) ? feature.replace("=", " ") : value;
}

/** What sets a segment's users apart, such as "Women under 35 · sleep". */
export const whoIsIn = ({ traits }) => capital(traits.map(valueOf).join(" · ") || "a mixed audience");

export const schemeName = (scheme) =>
  ({
    emp: "Most popular",
    gender: "Gender",
    "age-gender": "Age and gender",
    tensor: "Taste segments",
    soft: "Blended segments",
    personal: "Personal",
  })[scheme] ?? scheme;
