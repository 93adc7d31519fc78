// The four figures at the top of the page.

import { show } from "../dom.js";
import { HOUR, MINUTE, change, compact, counted, duration, rate, whole } from "../format.js";
import { firing, titleOf } from "./alerts.js";
import { TONES, challenger, liftBar, reachOf } from "./buckets.js";
import { tile } from "./parts.js";

/** For each moment but the first, what happened in the hour or so before it. */
function trailingHours(moments) {
  return moments.slice(1).map((now) => {
    const then = moments.findLast((each) => each.time <= now.time - HOUR) ?? moments[0];
    const span = now.time - then.time;
    return {
      time: now.time,
      span,
      ctr: (now.clicked_triplets - then.clicked_triplets) / (now.triplets - then.triplets),
      pace: ((now.views - then.views) * MINUTE) / span,
    };
  });
}

function traffic({ moments, stats }) {
  const hours = trailingHours(moments);
  const last = hours.at(-1);
  const counts = stats?.counts ?? {};
  const curve = (name) =>
    hours.map((each) => [each.time, each[name]]).filter(([, value]) => Number.isFinite(value));
  const lately = last && (Math.abs(last.span / HOUR - 1) < 0.25 ? "hour" : duration(last.span));
  const hasRate = Number.isFinite(last?.ctr);
  return [
    tile({
      label: "Click rate",
      value: rate(hasRate ? last.ctr : counts.clicked_triplets / counts.triplets),
      note: hasRate ? `in the last ${lately}` : counts.triplets ? "since the start" : "no views yet",
      points: curve("ctr"),
    }),
    tile({
      label: last ? "Views a minute" : "Views",
      value: (last?.pace < 10 ? compact : whole)(last ? last.pace : counts.views),
      note: last ? `in the last ${lately}` : "since the start",
      points: curve("pace"),
    }),
  ];
}

function lift(live) {
  const test = live.stats?.buckets;
  const best = challenger(test);
  const isSound = test?.split.ok;
  let note = "no bucket test yet";
  if (best) {
    const { low, high } = best.lift;
    note = best.verdict === "undecided" ? "too early to call" : `${change(low)} to ${change(high)}`;
    note = isSound ? `${best.bucket}: ${note}` : "unreliable: the split is off";
  }
  const tone = best && isSound && best.verdict !== "undecided" ? TONES[best.verdict] : null;
  const value = change(best?.lift.value);
  const figure = best && liftBar(best.lift, reachOf([best]));
  return tile({ label: "Lift over the control", value, note, tone, figure, href: "#buckets-title" });
}

function attention(live) {
  const open = firing(live);
  const quiet = live.stats?.counts.views ? "All clear" : "–";
  return tile({
    label: "Needs attention",
    value: open.length ? counted(open.length, "alert") : quiet,
    note: open.length ? titleOf(open[0], live) : "no open alerts",
    tone: open.length ? "warn" : null,
    href: "#alerts-title",
  });
}

export const headlines = (live) => () =>
  show("headlines", traffic(live), lift(live), attention(live));
