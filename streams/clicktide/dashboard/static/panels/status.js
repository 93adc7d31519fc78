// Whether the page can be believed: the pill in the masthead, and a banner when it cannot.

import { empty, h, show } from "../dom.js";
import { capital, clock, day, duration } from "../format.js";

const STALE_SECONDS = 30;

/** A label, a tone, and for trouble a headline and what it means. */
function condition({ connection, lostAt, server, stats }) {
  const kept = stats ? "These are the last figures received." : "";
  if (connection === "lost") {
    const help = `No contact since ${clock(lostAt)}. ${kept} The page reconnects by itself.`;
    return ["Disconnected", "bad", "The server cannot be reached.", help];
  }
  if (!server) return ["Connecting", "neutral"];
  if (!server.ready) {
    return ["Starting", "warn", "The server is starting.", `${capital(server.problem)}. ${kept}`];
  }
  if (server.mode === "model") return ["Saved model", "neutral"];
  const age = `Ranking goes on, from a model that is ${duration(1000 * server.stale_seconds)} old.`;
  if (!server.connected) return ["No Kafka", "bad", "The server has lost Kafka.", age];
  if (server.stale_seconds > STALE_SECONDS) {
    return ["Stale", "warn", "Nothing is coming from the workers.", age];
  }
  return [server.mode === "demo" ? "Live demo" : "Live", "good"];
}

export const status = (live) => () => {
  const [label, tone, headline, help] = condition(live);
  const asOf = live.stats?.as_of;
  show("status", h(`span.pill.${tone}`, label));
  show("as-of", asOf != null && [h("span.date", `As of ${day(asOf)}, `), clock(asOf)]);
  // With no figures at all, the panels could only say that nothing has happened, which may be false.
  const isBlank = !live.stats;
  show("splash", isBlank && [h(`.spinner.${tone}`), empty(headline ?? "Connecting…", help)]);
  show("banner", !isBlank && headline && h(`p.banner.${tone}`, h("strong", headline), " ", help));
  document.body.classList.toggle("is-blank", isBlank);
  document.body.classList.toggle("is-stale", Boolean(headline));
};
