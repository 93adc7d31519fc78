// What needs an editor now, and what did lately.

import { empty, h, show } from "../dom.js";
import { capital, duration, moment, rate } from "../format.js";
import { valueOf } from "./parts.js";

const MOST_ENDED = 6;
const newestFirst = (a, b) => b.since - a.since;

export const firing = (live) => [...(live.stats?.alerts ?? [])].sort(newestFirst);

export function titleOf({ kind, segment }, live) {
  const name = live.segments.find(({ id }) => id === segment)?.name ?? `Segment ${segment}`;
  const titles = {
    low_ctr: `${capital(name)}: fewer clicks`,
    drift: "The model has drifted",
    split: "The bucket split is off",
  };
  return titles[kind] ?? kind;
}

function advice({ kind, message, details }) {
  if (kind !== "low_ctr") return h("p", capital(message));
  const { ctr, usual, likes, missing } = details;
  const topics = missing.length ? missing : likes;
  return [
    h("p", h("strong", rate(ctr)), ` against a usual ${rate(usual)} at this time of day.`),
    topics.length > 0 && [
      h("p.muted", missing.length ? "They like these, and no story has them:" : "They like:"),
      h("ul.chips", topics.map((topic) => h("li.chip.clip", valueOf(topic)))),
    ],
  ];
}

export const alerts = (live) => () => {
  const open = firing(live).map((alert) =>
    h(
      `li.alert.open.${alert.kind === "split" ? "bad" : "warn"}`,
      h("h3", titleOf(alert, live)),
      advice(alert),
      h("p.muted.small", `Since ${moment(alert.since)}`),
    ),
  );
  const ended = [...live.tables.alerts.values()]
    .filter(({ state }) => state === "resolved")
    .sort(newestFirst)
    .slice(0, MOST_ENDED)
    .map((alert) =>
      h(
        "li.alert",
        { title: alert.message },
        h("p", titleOf(alert, live)),
        h("p.muted.small", `${moment(alert.since)}, over after ${duration(alert.as_of - alert.since)}`),
      ),
    );
  const calm = empty(
    live.stats?.counts.views ? "All clear" : "No alerts",
    "You will be told when a segment clicks less than usual, or when the model drifts.",
  );
  show("alerts", !open.length && calm, h("ul", open, ended));
};
