// The server's records, kept current over server-sent events.

const TOPICS = ["ctr", "segments", "relevance", "stats", "alerts", "server", "moments", "figures"];
const RETRY_AFTER = 1500;
const MOST_KEYS = 400; // of a topic, so that a page can stay open for weeks
const SILENCE = 8000; // the server speaks every second

const emptyTables = () => Object.fromEntries(TOPICS.map((topic) => [topic, new Map()]));

export class Live {
  tables = emptyTables();
  connection = "connecting"; // then "open" or "lost"
  lostAt = null;
  #onChange;

  constructor(onChange) {
    this.#onChange = onChange;
    this.#connect();
  }

  get server() {
    return this.tables.server.get("server");
  }

  get stats() {
    return this.tables.stats.get("stats");
  }

  get segments() {
    return this.tables.segments.get("segments")?.segments ?? [];
  }

  /** Samples of the last hours of event time, oldest first. */
  get moments() {
    return [...this.tables.moments.values()].sort((a, b) => a.time - b.time);
  }

  colorOf(segment) {
    const colors = this.tables.figures.get("colors") ?? [];
    return colors[segment % colors.length] ?? "var(--accent)";
  }

  #connect() {
    const source = new EventSource("v1/stream");
    const tables = emptyTables();
    let isSynced = false;
    let watchdog;

    const retry = () => {
      clearTimeout(watchdog);
      source.close();
      this.connection = "lost";
      this.lostAt ??= Date.now();
      this.#onChange();
      setTimeout(() => this.#connect(), RETRY_AFTER);
    };
    const heard = () => {
      clearTimeout(watchdog);
      watchdog = setTimeout(retry, SILENCE);
      if (!isSynced || !tables.server.size) return;
      // What is on the page stays until a restarted server has something to put in its place.
      if (tables.stats.size) this.tables = tables;
      else this.tables.server = tables.server;
      this.connection = "open";
      this.lostAt = null;
      this.#onChange();
    };

    for (const topic of TOPICS) {
      source.addEventListener(topic, (event) => {
        const { key, value } = JSON.parse(event.data);
        const table = tables[topic];
        // A query or an alert that has just changed moves to the end, and the first is the oldest.
        table.delete(key);
        if (value !== null) table.set(key, value);
        if (table.size > MOST_KEYS) table.delete(table.keys().next().value);
        heard();
      });
    }
    source.addEventListener("synced", () => {
      isSynced = true;
      heard();
    });
    source.addEventListener("error", retry);
    heard();
  }
}

/** Ask the ranking API. What goes wrong is thrown as a sentence for the reader. */
export async function rank(request) {
  // Unlike a relative address, this one never holds a token that was typed as user:token@host.
  const address = new URL("v1/rank", location.origin + location.pathname);
  const response = await fetch(address, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(request),
    signal: AbortSignal.timeout(SILENCE),
  }).catch(() => {
    throw new Error("the server cannot be reached");
  });
  const answer = await response.json().catch(() => ({}));
  if (!response.ok) throw new Error(answer.error ?? `the server answered ${response.status}`);
  return answer;
}
