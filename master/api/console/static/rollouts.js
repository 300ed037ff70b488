// Orchestrations, each step's hosts in their waves.

import { runner } from "./api.js";
import { button, el, empty, redraw } from "./dom.js";
import { startOf } from "./jobs.js";

const mostShown = 12;
const mostNamed = 80;
const styles = {
  succeeded: "good", failed: "bad", "rollback failed": "bad", unknown: "bad", unreachable: "bad",
  pending: "faint", skipped: "faint", paused: "warn", waiting: "warn", "rolling back": "warn", "rolled back": "warn",
};
const styleOf = (state) => styles[state] ?? "busy";
const ended = (run) => run.state === "succeeded" || run.state === "failed";

function waves(step) {
  const hosts = Object.entries(step.minions ?? {});
  const named = hosts.length <= mostNamed;
  const groups = Map.groupBy(hosts, ([id]) => step.wave_of?.[id] ?? Infinity);
  const title = (wave) => (wave !== Infinity ? `wave ${wave}` : step.waves ? (step.state === "running" ? "to come" : "not reached") : "");
  return el(named ? "div.waves" : "div.waves.dense", {}, [...groups].sort(([a], [b]) => a - b).map(([wave, members]) =>
    el("div", {}, el("div.faint", {}, title(wave)), el("div.hosts", {}, members.map(([id, stage]) =>
      el(`span.host.${styleOf(stage)}`, { title: `${id}: ${stage}` }, named && id))))));
}

function stepView(step) {
  const counts = [...Map.groupBy(Object.values(step.minions ?? {}), (stage) => stage)];
  return el("div", {},
    el("h3", {}, `${step.id}  `, el(`span.${styleOf(step.state)}`, {}, step.state),
      counts.map(([stage, hosts]) => el("span", {}, " · ", el(`span.${styleOf(stage)}`, {}, `${hosts.length} ${stage}`)))),
    waves(step),
    step.reason && el("p.bad", {}, step.reason),
    Object.entries(step.failures ?? {}).slice(0, 5).map(([id, reason]) => el("p.faint", {}, `${id}: ${reason}`)));
}

function card(run) {
  const steer = (label, style, sure = () => true) =>
    button(label, run.jid, () => sure() && runner(`rollout.${label.toLowerCase()}`, { jid: run.jid }), style);
  return el("section.card", {},
    el("div.bar", {},
      el("h2", {}, `${run.sls}  `, el(`span.${styleOf(run.state)}`, {}, run.state === "waiting" ? "waiting for approval" : run.state)),
      el("span.faint", {}, `${run.user}, ${startOf(run.jid)}`),
      run.state === "waiting" && steer("Approve", "primary"),
      !ended(run) && steer(run.state === "paused" ? "Resume" : "Pause"),
      !ended(run) && steer("Abort", "bad", () => confirm(`Abort ${run.sls}, and roll back what it has changed?`))),
    run.reason && el("p.faint", {}, run.reason),
    run.steps.map(stepView));
}

export function rollouts() {
  const body = el("div"), over = new Map();
  const status = async ({ jid }) => {
    const run = over.get(jid) ?? (await runner("rollout.status", { jid }));
    if (ended(run)) over.set(jid, run);
    return run;
  };
  const refresh = async () => {
    const listed = (await runner("rollout.list")).sort((a, b) => ended(a) - ended(b));
    const runs = await Promise.all(listed.filter((run, i) => i < mostShown || !ended(run)).map(status));
    redraw(body, runs.length ? runs.map(card) : empty("No orchestration has run. Start one with salt-run state.orchestrate."));
  };
  return { body, refresh, wants: ({ tag }) => /^natron\/(rollout|orchestration)\//.test(tag) };
}
