// What the click model knows: position bias, and the relevance of a query's results.

import { bar, roundUp } from "../charts.js";
import { byId, empty, h, onClick, show } from "../dom.js";
import { counted, rate, share } from "../format.js";
import { rank } from "../live.js";

const MOST_ROWS = 10;
const MOST_QUERIES = 8;
const LAYOUTS = { with_query: "Search results", without_query: "Pages of stories" };

function positions(record) {
  const tables = Object.entries(LAYOUTS).filter(([layout]) => record?.[layout].length > 1);
  if (!tables.length) {
    const help = ["It is learned from views that list several ", h("code", "items"), "."];
    return empty("No pages yet", help);
  }
  const row = ({ position, examination }) =>
    h("li.meter", h("span.muted", position), bar(examination), h("span.number", share(examination)));
  const table = ([layout, title]) =>
    h("div", h("h4", title), h("ol", record[layout].slice(0, MOST_ROWS).map(row)));
  return h(".layouts", tables.map(table));
}

function results(items) {
  const top = roundUp(Math.max(...items.map(({ relevance }) => relevance)));
  const row = ({ item, relevance, clicks }) =>
    h(
      "li.meter.result",
      h("span.clip", { title: item }, item),
      bar(relevance / top),
      h("span.number", rate(relevance)),
      h("span.muted.small.number", clicks != null && counted(Math.round(clicks), "click")),
    );
  return h("ol", items.slice(0, MOST_ROWS).map(row));
}

export function search(live) {
  const input = byId("query");
  let chosen = null;
  // Only the most recent queries are pushed. Any other is asked for.
  let asked = { query: null };
  let pause;

  input.addEventListener("input", () => {
    chosen = null;
    clearTimeout(pause);
    pause = setTimeout(ask, 250);
    draw();
  });
  onClick("query", (query) => {
    chosen = query;
    draw();
  });

  async function ask() {
    const query = input.value.trim();
    if (!query || live.tables.relevance.has(`query:${query}`)) return;
    const answer = await rank({ query, k: MOST_ROWS, explain: true }).catch((error) => ({ error }));
    if (query !== input.value.trim()) return;
    // For a query that it does not know, the API ranks the active stories, which are no results.
    const known = answer.reasons?.known_query ? answer.items : [];
    const items = known.map(({ item, ctr }) => ({ item, relevance: ctr }));
    asked = { query, items, error: answer.error };
    draw();
  }

  function matches(typed) {
    const weight = ({ query, items }) =>
      query === typed ? Infinity : items.reduce((sum, { examined }) => sum + examined, 0);
    const found = [...live.tables.relevance.values()].filter(({ query }) =>
      query?.toLowerCase().includes(typed.toLowerCase()),
    );
    const isNew = asked.query === typed && !live.tables.relevance.has(`query:${typed}`);
    if (isNew && asked.items.length) found.push(asked);
    return found.sort((a, b) => weight(b) - weight(a)).slice(0, MOST_QUERIES);
  }

  function nothing(typed) {
    if (!typed) return empty("No searches yet", "They are views with a ", h("code", "query"), ".");
    const error = asked.query === typed && asked.error;
    if (error) return empty("No answer", `The query could not be looked up: ${error.message}.`);
    return empty("No such query", "For one that has not been seen lately, type all of it.");
  }

  function draw() {
    const typed = input.value.trim();
    const queries = matches(typed);
    const shown = (chosen && live.tables.relevance.get(`query:${chosen}`)) || queries[0];
    if (shown && !queries.includes(shown)) queries.unshift(shown);
    const chip = (each) =>
      h("button.chip.clip", { "data-query": each.query, "aria-pressed": each === shown }, each.query);
    show("positions", positions(live.tables.relevance.get("examination")));
    show("queries", queries.map(chip));
    show("results", shown ? results(shown.items) : nothing(typed));
  }

  return draw;
}
