// The segment figures of the replay report. The server makes them, and Plotly draws them.

import { byId, empty, h, show } from "../dom.js";

const FIGURES = {
  shares: ["Size", "Each segment’s share of users."],
  week: ["Who comes when", "Each segment’s share of views, by hour of the week, in UTC."],
  tastes: ["What they like", "Orange where a segment clicks more than everyone, and blue where less."],
  demographics: ["Who they are", "How each group of age and gender divides among the segments."],
};
const LEAST_HEIGHT = 300; // so that neighbours match
const CONFIG = { displayModeBar: false, responsive: true };

let loading;

/** Plotly is large, so the rest of the page does not wait for it. */
function loadPlotly() {
  loading ??= new Promise((resolve, reject) => {
    const script = h("script", { src: "dashboard/plotly.js" });
    script.onload = () => resolve(window.Plotly);
    script.onerror = () => {
      loading = null;
      script.remove();
      reject(new Error("Plotly could not be loaded"));
    };
    document.head.append(script);
  });
  return loading;
}

function figureCard(live, name, [title, about]) {
  const plot = h(".plot", { role: "img", "aria-label": `${title}. ${about}` });
  const card = h(`.card.${name}`, { hidden: "" }, h(".card-head", h("h3", title), h("p", about)), plot);
  byId("figures").append(card);
  let drawn = null;
  let isInSight = false;

  async function draw() {
    const figure = live.tables.figures.get(name);
    card.hidden = !figure;
    if (!figure || figure === drawn) return;
    // Drawing is costly, and would take away a label that is being read.
    const isBeingRead = plot.matches(":hover") && matchMedia("(hover)").matches;
    if (drawn && (!isInSight || isBeingRead)) return;
    const { data, layout } = structuredClone(figure);
    layout.height = Math.max(layout.height, LEAST_HEIGHT);
    plot.style.height = `${layout.height}px`;
    const Plotly = await loadPlotly().catch(() => null); // the next draw tries again
    if (!Plotly) return;
    drawn = figure;
    await Plotly.react(plot, data, layout, CONFIG);
  }

  new IntersectionObserver((entries) => {
    isInSight = entries.at(-1).isIntersecting;
    draw();
  }).observe(card);
  return draw;
}

export function audience(live) {
  const cards = Object.entries(FIGURES).map(([name, text]) => figureCard(live, name, text));
  return () => {
    const hasAny = Object.keys(FIGURES).some((name) => live.tables.figures.has(name));
    const help = "They emerge from clicks, once users and stories come with features.";
    show("figures-note", !hasAny && h(".card", empty("No segments yet", help)));
    for (const draw of cards) draw();
  };
}
