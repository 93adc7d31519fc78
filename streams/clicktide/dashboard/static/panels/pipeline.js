// Throughput, lag and rejects. Their curves are in wall time, from when the page was opened.

import { h, show } from "../dom.js";
import { compact, duration, whole } from "../format.js";
import { tile } from "./parts.js";

const MOST_SAMPLES = 120;
const SMOOTHING = 5; // samples
const LAG_SECONDS = 10; // of work, beyond which the pipeline is behind
const COUNTS = {
  views: "Views",
  clicks: "Clicks",
  triplets: "Triplets",
  clicked_triplets: "Clicked triplets",
  duplicates: "Redeliveries",
  orphan_clicks: "Clicks with no view",
};

export function pipeline(live) {
  let samples = [];

  function sample({ server, stats }) {
    if (!stats || !server || server.now === samples.at(-1)?.time) return;
    const { views, clicks, duplicates, rejected, late } = stats.counts;
    const events = views + clicks + duplicates + rejected + late;
    if (events < samples.at(-1)?.events) samples = []; // the server has started afresh
    samples.push({ time: server.now, events, rejected, late, lag: server.lag ?? 0 });
    samples = samples.slice(-MOST_SAMPLES);
  }

  const perSecond = (name) =>
    samples.slice(1).map((now, before) => {
      const then = samples[Math.max(before + 1 - SMOOTHING, 0)];
      return [now.time, (1000 * (now[name] - then[name])) / (now.time - then.time)];
    });

  function lost(name, label, none) {
    const count = live.stats?.counts[name];
    const points = perSecond(name);
    const topic = live.server?.mode === "kafka" ? `see ${live.server.app}.rejected` : "in all";
    const tone = points.some(([, value]) => value > 0) ? "warn" : null;
    return tile({ label, value: whole(count), note: count ? topic : none, tone, points });
  }

  return () => {
    sample(live);
    const throughput = perSecond("events");
    const pace = live.connection === "open" ? throughput.at(-1)?.[1] : null;
    const { lag, stale_seconds: stale } = live.server ?? {};
    show(
      "health",
      tile({ label: "Throughput", value: compact(pace), note: "events a second", points: throughput }),
      tile({
        label: "Lag",
        value: compact(lag),
        note: stale > 5 ? `records; the model is ${duration(1000 * stale)} old` : "records waiting",
        tone: lag > Math.max(LAG_SECONDS * pace, 1000) ? "warn" : null,
        points: samples.map((each) => [each.time, each.lag]),
      }),
      lost("rejected", "Rejected", "invalid records"),
      lost("late", "Late", "events too old to count"),
    );
    const count = ([name, label]) =>
      h("div", h("dt", label), h("dd.number", whole(live.stats?.counts[name])));
    show("counts", Object.entries(COUNTS).map(count));
  };
}
