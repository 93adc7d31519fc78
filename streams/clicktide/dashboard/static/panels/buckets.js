// Each bucket's click rate, and its lift over the control.

import { intervalBar, roundUp } from "../charts.js";
import { empty, h, show } from "../dom.js";
import { capital, change, compact, rate, share } from "../format.js";
import { schemeName } from "./parts.js";

export const TONES = { better: "good", worse: "bad", undecided: "neutral", control: "neutral" };

/** The bucket of a scheme that has had the most views, other than the control. */
export const challenger = (test) =>
  test?.results
    .filter(({ lift, scheme }) => lift && scheme && scheme !== "random")
    .sort((a, b) => b.views - a.views)[0];

/** The end of a scale that holds these buckets' lifts. */
export function reachOf(results) {
  const ends = results.flatMap(({ lift }) => (lift ? [-lift.low, lift.high] : []));
  return Math.min(roundUp(Math.max(...ends)), 2);
}

export const liftBar = (lift, reach) => intervalBar({ ...lift, min: -reach, max: reach });

function row(result, reach) {
  const { bucket, scheme, views, ctr, low, high, lift, verdict } = result;
  const served = scheme ? capital(schemeName(scheme)) : "Not configured";
  const about = [served, result.share != null && share(result.share), `${compact(views)} views`];
  return h(
    `li.bucket.${TONES[verdict]}`,
    h(
      ".line",
      h("h3.clip", { title: bucket }, bucket),
      h("span.pill", capital(verdict)),
      h("strong.number", { title: `Click rate, from ${rate(low)} to ${rate(high)}` }, rate(ctr)),
    ),
    h("p.muted.small", about.filter(Boolean).join(" · ")),
    lift && [
      liftBar(lift, reach),
      h(
        "p.line.small",
        h("strong.toned.number", change(lift.value)),
        h("span.muted.number", `${change(lift.low)} to ${change(lift.high)}`),
      ),
    ],
  );
}

export const buckets = (live) => () => {
  const test = live.stats?.buckets;
  if (!test?.results.some(({ views }) => views)) {
    const help = ["Log each view with the ", h("code", "bucket"), " that the ranking API gives."];
    return show("buckets", empty("No views in any bucket", help));
  }
  const results = test.results
    .filter(({ scheme, views }) => scheme || views)
    .sort((a, b) => (b.share ?? 0) - (a.share ?? 0));
  const reach = reachOf(results);
  show(
    "buckets",
    !test.split.ok &&
      h("p.notice.bad", "Users are not split as configured, so do not rely on these results."),
    h("ul", results.map((result) => row(result, reach))),
    h(
      "p.muted.small",
      `Clicks per view, and lift over the control. The ${share(test.level)} intervals hold `,
      "however often you look.",
    ),
  );
};
