// Each panel is a function that draws its part of the page from the live records.

import { byId } from "./dom.js";
import { Live } from "./live.js";
import { alerts, firing } from "./panels/alerts.js";
import { audience } from "./panels/audience.js";
import { buckets } from "./panels/buckets.js";
import { headlines } from "./panels/headlines.js";
import { pipeline } from "./panels/pipeline.js";
import { search } from "./panels/search.js";
import { status } from "./panels/status.js";
import { stories } from "./panels/stories.js";
import { visitor } from "./panels/visitor.js";

const DRAW_EVERY = 1000; // any faster, and the figures cannot be read
const PANELS = [status, headlines, stories, alerts, buckets, audience, visitor, search, pipeline];

let timer = null;
let drawnAt = -Infinity;

const live = new Live(() => {
  timer ??= setTimeout(draw, drawnAt + DRAW_EVERY - performance.now());
});
const panels = PANELS.map((start) => start(live));

function draw() {
  clearTimeout(timer);
  timer = null;
  drawnAt = performance.now();
  const count = firing(live).length;
  document.title = count ? `(${count}) Clicktide` : "Clicktide";
  if (document.hidden) return;
  for (const drawPanel of panels) {
    try {
      drawPanel();
    } catch (error) {
      reportError(error); // the other panels go on
    }
  }
}

document.addEventListener("visibilitychange", draw);

const root = document.documentElement;
root.dataset.theme = localStorage.getItem("theme") ?? "";
byId("theme").addEventListener("click", () => {
  const usual = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (root.dataset.theme || usual) === "dark" ? "light" : "dark";
  root.dataset.theme = next === usual ? "" : next;
  localStorage.setItem("theme", root.dataset.theme);
});
