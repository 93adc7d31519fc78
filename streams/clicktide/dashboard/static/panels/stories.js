// A card for each segment: its best stories, and how their click rates have moved.

import { roundUp, timeChart } from "../charts.js";
import { byId, empty, h, onClick, show } from "../dom.js";
import { MINUTE, capital, rate, share, tick } from "../format.js";
import { schemeName, storyCells, whoIsIn } from "./parts.js";

const FEW = 3;
const LEAD_IN = 45 * MINUTE; // a chart starts this long before its story, so a new one is no sliver
const BY_TASTE = ["tensor", "soft", "personal"]; // the schemes whose groups are the segments

export function stories(live) {
  const picked = new Map(); // by record, the item whose curve is in front
  const expanded = new Set();
  let scheme = "tensor";

  onClick("story", (item, element) => {
    picked.set(element.closest("[data-record]").dataset.record, item);
    draw();
  });
  onClick("more", (key) => {
    if (!expanded.delete(key)) expanded.add(key);
    draw();
  });
  onClick("scheme", (name) => {
    scheme = name;
    draw();
  });

  function heading(record) {
    if (record.scheme === "emp") {
      return { name: "Everyone", about: "The most popular stories", color: "var(--muted)" };
    }
    const segment =
      BY_TASTE.includes(record.scheme) && live.segments.find(({ id }) => id === record.segment);
    return {
      name: capital(segment?.name || record.name || `Segment ${record.segment}`),
      about: segment ? whoIsIn(segment) : "",
      size: segment && `${share(segment.share)} of users`,
      color: live.colorOf(record.segment),
    };
  }

  function chart(key, record, items, front, moments) {
    const curveOf = (story) => ({
      faint: story !== front,
      points: [
        ...moments.flatMap(({ time, ctr }) => {
          const found = time < record.as_of && ctr[key]?.find(([item]) => item === story.item);
          return found ? [[time, ...found.slice(1)]] : [];
        }),
        [record.as_of, story.ctr, story.low, story.high],
      ],
    });
    const curves = [...items.slice(0, FEW).filter((story) => story !== front), front].map(curveOf);
    const heights = ({ points, faint }) => points.map(([, ctr, , high]) => (faint ? ctr : high));
    const [born, first] = curves.at(-1).points[0];
    return timeChart(curves, {
      start: Math.min(Math.max(born - LEAD_IN, moments[0]?.time ?? born), record.as_of - MINUTE),
      stop: record.as_of,
      top: Math.min(roundUp(Math.max(...curves.flatMap(heights))), 1),
      format: tick,
      label: `${front.title || front.item}: from ${rate(first)} to ${rate(front.ctr)}`,
    });
  }

  function card([key, record], moments) {
    const { name, about, size, color } = heading(record);
    const all = record.items;
    const front = all.find(({ item }) => item === picked.get(key)) ?? all[0];
    const isOpen = expanded.has(key);
    const top = roundUp(Math.max(...all.slice(0, FEW).map(({ high }) => high)));
    const row = (story, place) =>
      (isOpen || place < FEW || story === front) &&
      h(
        "li",
        h(
          story.item === picked.get(key) ? "button.story.picked" : "button.story",
          { type: "button", "data-story": story.item, "aria-pressed": story === front },
          storyCells(story, place, top),
        ),
      );
    const more = { type: "button", "data-more": key, "aria-expanded": isOpen };
    return h(
      "article.card.segment",
      { "data-record": key, style: { "--tone": color } },
      h("header", h("span.dot"), h("h3.clip", { title: name }, name), h("span.size.number", size)),
      h("p.about.clip", { title: about }, about),
      live.server?.mode !== "model" && chart(key, record, all, front, moments),
      h("ol", all.map(row)),
      all.length > FEW && h("button.plain", more, isOpen ? "Show fewer" : `Show ${all.length - FEW} more`),
    );
  }

  function nothing() {
    if (live.stats?.counts.triplets) {
      return empty("No story is active", "Each has been retired, or has had no view for hours.");
    }
    return empty(
      "No stories yet",
      "They appear with the first views. Post events to ",
      h("code", "/v1/events"),
      ", or send a log with ",
      h("code", "clicktide publish"),
      ".",
    );
  }

  function draw() {
    const records = [...live.tables.ctr].filter(([, { items }]) => items.length);
    const schemes = [...new Set(records.map(([, each]) => each.scheme))].filter((s) => s !== "emp");
    const shown = schemes.includes(scheme) ? scheme : schemes[0];
    const of = (name) =>
      records.filter(([, each]) => each.scheme === name).sort(([, a], [, b]) => a.segment - b.segment);
    const moments = live.moments;
    const cards = [...of("emp"), ...of(shown)].map((entry) => card(entry, moments));
    const choice = (name) =>
      h("button", { "data-scheme": name, "aria-pressed": name === shown }, schemeName(name));
    show("schemes", schemes.length > 1 && schemes.sort().map(choice));
    show("stories", cards.length ? cards : h(".card.whole", nothing()));
    byId("export").hidden = !cards.length;
  }

  return draw;
}
