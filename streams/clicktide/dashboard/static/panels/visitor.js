// Describe a visitor, and see their segment, the reasons for it, and what they would be shown.

import { bar, roundUp } from "../charts.js";
import { byId, empty, h, onClick, show } from "../dom.js";
import { capital, clock, share } from "../format.js";
import { rank } from "../live.js";
import { challenger } from "./buckets.js";
import { storyCells, valueOf } from "./parts.js";

const STORIES = 5;
const MOST_REASONS = 6;
const MOST_SUGGESTIONS = 10;

/** "geo=US-CA, behavior=jazz, behavior=golf", or JSON. A name that repeats makes a list. */
function parseFeatures(text) {
  if (text.trim().startsWith("{")) return JSON.parse(text);
  const features = new Map();
  for (const entry of text.split(",").filter((each) => each.trim())) {
    const [, name, value] = entry.match(/^\s*([^=]*[^=\s])\s*=\s*(.*\S)\s*$/) ?? [];
    if (!name) throw new Error(`write “${entry.trim()}” as name=value`);
    features.set(name, [...(features.get(name) ?? []), value]);
  }
  const single = (value) => (Number.isFinite(+value) ? +value : value);
  return Object.fromEntries(
    [...features].map(([name, values]) => [name, values.length > 1 ? values : single(values[0])]),
  );
}

function requestOf(form) {
  const { gender, age, features, user } = Object.fromEntries(new FormData(form));
  return {
    user: user.trim() || null,
    features: { ...(gender && { gender }), ...(age && { age: +age }), ...parseFeatures(features) },
  };
}

function why({ reasons }) {
  const shown = reasons.slice(0, MOST_REASONS);
  if (!shown.length) {
    return h("p.muted", "The model knows none of their features, so they count as a stranger.");
  }
  const strongest = Math.max(...shown.map(({ weight }) => Math.abs(weight)));
  const row = ({ feature, weight }) =>
    h(
      weight > 0 ? "li.meter.reason" : "li.meter.reason.neutral",
      h("span.clip", { title: feature }, feature.replace("=", ": ")),
      bar(Math.abs(weight) / strongest),
      h("span.muted.small.number", weight > 0 ? "for" : "against"),
    );
  return h("ol", shown.map(row));
}

function result({ reasons: about, items, as_of }, request, color) {
  const top = roundUp(Math.max(...items.map(({ high }) => high)));
  const style = { "--tone": color };
  const notes = [
    capital(about.description),
    `${share(about.membership[about.segment])} match`,
    request.user && !about.known && "this user is not known",
  ];
  return [
    h(
      ".verdict",
      { style },
      h("h3", h("span.dot"), capital(about.name)),
      h("p.muted", notes.filter(Boolean).join(" · ")),
    ),
    h("div", { style }, h("h4", "Why this segment"), why(about)),
    h(
      "div",
      { style },
      h("h4", items.length ? `What they would see at ${clock(as_of)}` : "No story is active"),
      h("ol", items.map((story, place) => h("li.story", storyCells(story, place, top)))),
    ),
  ];
}

export function visitor(live) {
  const form = byId("visitor-form");
  let latest = 0; // an answer to an older question is dropped

  async function ask() {
    const turn = ++latest;
    let content;
    try {
      const request = requestOf(form);
      const bucket = challenger(live.stats?.buckets)?.bucket;
      const answer = await rank({ ...request, bucket, k: STORIES, explain: true });
      content = result(answer, request, live.colorOf(answer.reasons.segment));
    } catch (error) {
      content = empty("No answer", `${capital(error.message)}.`);
    }
    if (turn === latest) show("visitor-result", content);
  }

  function reset() {
    latest++;
    const help = "Give any of a gender, an age and some features, or the id of a user.";
    show("visitor-result", empty("Who is visiting?", help));
  }

  form.addEventListener("submit", (event) => {
    event.preventDefault();
    ask();
  });
  form.addEventListener("reset", reset);
  onClick("feature", (feature) => {
    const input = form.elements.features;
    const others = input.value.split(",").map((each) => each.trim());
    input.value = [...new Set([...others, feature])].filter(Boolean).join(", ");
    ask();
  });
  reset();

  return () => {
    const common = live.tables.segments.get("segments")?.common_features ?? [];
    const chip = (feature) =>
      h("button.chip.clip", { type: "button", "data-feature": feature, title: feature }, `+ ${valueOf(feature)}`);
    const typable = common.filter((feature) => /^(?!gender=|age=)[^,=]+=[^,]+$/.test(feature));
    show("suggestions", typable.slice(0, MOST_SUGGESTIONS).sort().map(chip));
  };
}
