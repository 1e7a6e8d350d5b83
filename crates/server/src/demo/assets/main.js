// Keeps the page up to date, and sends the visitor's clicks.

import * as api from "./api.js";
import { find } from "./dom.js";
import { drawPanel } from "./panel.js";
import { drawDateline, drawSlate, markClicked } from "./paper.js";

const POLL_MS = 500;
/** A slate stays this long after it is drawn, and after the pointer last moved over it. */
const SLATE_MS = 4000;

const stories = find("#stories");
const status = find("#status");
const hold = /** @type {HTMLInputElement} */ (find("#hold"));
const invitation = status.textContent;

/** The token of the visit on show. */
let visit = "";
let nextSlateAt = 0;
let clicks = 0;
let offline = false;

function keepSlate() {
  nextSlateAt = performance.now() + SLATE_MS;
}

/** Stories must not change under someone who is about to choose one. */
function slateIsDue() {
  return performance.now() >= nextSlateAt && !hold.checked && !stories.querySelector(":focus-visible");
}

/** Makes a new visit, in the bucket that the visitor has chosen. */
async function newSlate() {
  keepSlate();
  const { visitors, stories: pool } = await api.scoreboard();
  const slate = await api.rank(visitors[/** @type {HTMLInputElement} */ (find("#buckets :checked")).value]);
  // A story may have started or ended between the two calls.
  const known = slate.items.every((item) => pool.some((story) => story.id === item.id));
  drawSlate(slate, known ? pool : (await api.scoreboard()).stories);
  visit = slate.visit;
}

/** @param {HTMLElement} article */
async function sendClick(article) {
  keepSlate();
  const [title, sentFor] = [find("button", article).textContent, visit];
  const { accepted, duplicates } = await api.click(sentFor, article.dataset.item ?? "");
  if (accepted) {
    clicks += 1;
    if (visit === sentFor) markClicked(article);
    status.textContent = `The server counted your click on “${title}”. That makes ${clicks} from you.`;
  } else if (duplicates) {
    status.textContent = "The server already has that click: each counts once.";
  } else {
    status.textContent = "That page was over a simulated day old, so its clicks no longer count. Here is a new one.";
    await newSlate();
  }
}

function showOffline() {
  offline = true;
  status.textContent = "The server is not answering. Run “masthead demo” again, and this page will carry on.";
}

async function poll() {
  const scoreboard = await api.scoreboard();
  drawDateline(scoreboard.time);
  drawPanel(scoreboard);
  if (offline || slateIsDue()) await newSlate();
  if (offline) status.textContent = invitation;
  offline = false;
}

stories.addEventListener("pointermove", keepSlate);
stories.addEventListener("click", ({ target }) => {
  const article = /** @type {Element} */ (target).closest("article");
  if (article) sendClick(article).catch(showOffline);
});
find("#buckets").addEventListener("change", () => newSlate().catch(showOffline));

for (;;) {
  if (!document.hidden) await poll().catch(showOffline);
  await new Promise((resolve) => setTimeout(resolve, POLL_MS));
}
