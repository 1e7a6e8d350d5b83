// The models in use, and their training.

import { get, path, send } from "../api.js";
import { badge, card, empty, faint, h } from "../dom.js";
import { counted, sentence, when } from "../format.js";
import { action, confirmed } from "../forms.js";
import { isAdmin } from "../site.js";

/** @import {Child} from "../dom.js" */
/**
 * @typedef {{clicks: number, log_loss: number, rival: string, rival_log_loss: number | null}} Contest
 * @typedef {{time: string, outcome: string, detail: string | null, held_out: Contest | null}} Attempt
 * @typedef {{name: string, source: string, kind: string | null, version: number | null, since: string | null,
 *   restores: number | null, can_roll_back_to: number | null, last_attempt: Attempt | null}} Model
 */

/** @type {Record<string, string>} */
const SOURCES = { config: "comes from the config", file: "comes from a file", traffic: "is trained on this site’s own traffic" };
/** @type {Record<string, string>} */
const OUTCOMES = {
  running: "is still going",
  installed: "went into service",
  lost: "did no better, and is not used",
  unchanged: "changed nothing",
  withdrawn: "was set aside for a rollback",
  too_little_traffic: "had too little traffic",
  failed: "failed",
};

/** @type {() => Promise<Child>} */
export async function models() {
  /** @type {Model[]} */
  const all = await get("models");
  const advice = "Masthead learns from each click within seconds, and needs no training. A large site can add segments or a trained model to a policy in the config; they are then retrained on a schedule, and shown here.";
  return [h("h1", {}, "Models"), all.length ? all.map(describe) : empty("No trained model is in use", advice)];
}

/** @type {(model: Model) => HTMLElement} */
function describe({ name, source, kind, version, since, restores, can_roll_back_to: earlier, last_attempt: attempt }) {
  const tools = isAdmin() && [
    source !== "config" && action(source === "file" ? "Load it again" : "Train now", () => send("POST", path`models/${name}/refit`), { "data-key": `refit ${name}` }),
    earlier !== null && confirmed("Roll back", name, `Version ${earlier} serves again at once.`, () => send("POST", path`models/${name}/rollback`)),
  ];
  const service = since ? `Version ${version} (${kind}) has served since ${when(since)}${restores ? `, as version ${restores} brought back` : ""}.` : "No version serves yet.";
  const contest = attempt?.held_out;
  const rival = contest?.rival === "in_service" ? "the model in service" : "no model";
  return card(
    name,
    [attempt?.outcome === "running" && badge("Training", "accent"), tools],
    h("p", {}, `It ${SOURCES[source]}. ${service}`),
    attempt && h("p", { class: attempt.outcome === "failed" ? "complaint" : "" }, `The attempt of ${when(attempt.time)} ${OUTCOMES[attempt.outcome]}. `, attempt.detail && sentence(attempt.detail)),
    contest && faint(`On ${counted(contest.clicks, "click")} that it was not trained on, its log loss was ${contest.log_loss.toFixed(5)}, against ${contest.rival_log_loss?.toFixed(5) ?? "none"} for ${rival}. Lower is better.`),
  );
}
