// Recent jobs, with their state results as people read them.

import { runner } from "./api.js";
import { el, folded, json, redraw, row, search, showDetails, table } from "./dom.js";
import { trace } from "./events.js";

const mostJobs = 300;
const mostMinions = 200;

export const startOf = (jid) =>
  new Date(jid.replace(/^(....)(..)(..)(..)(..)(..).*/, "$1-$2-$3T$4:$5:$6Z")).toLocaleString([], { dateStyle: "short", timeStyle: "medium", hourCycle: "h23" });

const isStateRun = (returned) =>
  returned?.constructor === Object && Object.values(returned).length > 0 && Object.values(returned).every((state) => state?.__run_num__ !== undefined);

const hasChanges = (state) => Object.keys(state.changes ?? {}).length > 0;

const diff = (text) => el("pre", {}, text.split(/(?<=\n)/).map((line) => el(`span.${{ "+": "good", "-": "bad", "@": "faint" }[line[0]] ?? ""}`, {}, line)));

function stateView([key, state]) {
  const [module, id, , fun] = key.split("_|-");
  const [style, verdict] = state.result === false ? ["bad", "failed"] : state.result === null ? ["warn", "would change"] : hasChanges(state) ? ["busy", "changed"] : ["good", "unchanged"];
  const { diff: lines, ...rest } = state.changes ?? {};
  return folded([el(`span.${style}`, {}, verdict), ` ${id} `, el("span.faint", {}, `${module}.${fun}`)],
    () => [el("div.faint", {}, String(state.comment)), lines && (typeof lines === "string" ? diff(lines) : json(lines)), Object.keys(rest).length > 0 && json(rest)],
    verdict !== "unchanged");
}

function returnView(returned) {
  return isStateRun(returned) ? Object.entries(returned).sort(([, a], [, b]) => a.__run_num__ - b.__run_num__).map(stateView) : json(returned);
}

const word = (value) => (typeof value === "string" ? value : JSON.stringify(value));

const commandLine = (args) => args.flatMap((arg) =>
  (arg?.__kwarg__ ? Object.entries(arg).filter(([name]) => name !== "__kwarg__").map(([name, value]) => `${name}=${word(value)}`) : word(arg))).join(" ");

function jobView(job) {
  const results = new Map(Object.entries(job.Result));
  const rank = (id) => (!results.has(id) ? 1 : results.get(id).success ? 2 : 0);
  const ids = job.Minions.toSorted((a, b) => rank(a) - rank(b));
  return [
    job.Arguments.length > 0 && json(commandLine(job.Arguments)),
    el("h3", {}, `${results.size} of ${ids.length} returned`),
    ...ids.slice(0, mostMinions).map((id, i) => folded(
      [el("span.mono", {}, `${id} `), [el("span.bad", {}, "failed"), el("span.warn", {}, "no return"), el("span.good", {}, "succeeded")][rank(id)]],
      () => results.has(id) && returnView(results.get(id).return), i === 0)),
    ids.length > mostMinions && el("p.faint", {}, `${ids.length - mostMinions} more; salt-run jobs.lookup_jid ${job.jid} shows all.`),
  ];
}

export function jobs() {
  let all = [];
  const body = el("div");
  const open = (job) => () => showDetails(`${job.Function} on ${job.Target}`, runner("jobs.list_job", { jid: job.JID }).then(jobView), trace(job.JID));
  const cells = (job) => [job.Function, job.Target, job.User].map(String);
  const draw = () => {
    const shown = all.filter((job) => filter.value.split(" ").every((part) => [job.JID, ...cells(job)].some((text) => text.includes(part))));
    redraw(body, table(["Started.medium", "Function", "Target", "User.medium"], shown,
      (job) => row(job.JID, [el("span.faint", { title: job.JID }, startOf(job.JID)), ...cells(job)], open(job)),
      all.length ? "No job matches." : "No job has run yet."));
  };
  const refresh = async () => {
    all = (await runner("jobs.list_jobs_filter", { count: mostJobs })).reverse();
    draw();
  };
  // New jobs come with their opening events, so the log is listed only once.
  const wants = ({ tag, data }) => {
    if (/^(salt|natron)\/job\/\d+\/new$/.test(tag)) all = [{ JID: data.jid, Function: data.fun, Target: data.tgt, User: data.user }, ...all.slice(0, mostJobs)];
    return tag.endsWith("/new");
  };
  let listed;
  const filter = search("Filter by function, target, user or jid", draw);
  return { bar: el("div.bar", {}, filter), body, wants, refresh: () => (listed ??= refresh()).then(draw) };
}
