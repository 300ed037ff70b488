// The live stream, and an event's trace.

import { follow, runner } from "./api.js";
import { button, el, json, redraw, row, search, showDetails, table, throttled } from "./dom.js";

const kept = 5000;
const spans = { "5m": "the last 5 minutes", "1h": "the last hour", "6h": "the last 6 hours", start: "all that is kept" };

// Each job has three opening events, and this page's own questions are runner calls.
const isRoutine = ({ tag, data }) =>
  /^(\d{20}|salt\/job\/\d+\/publish|natron\/job\/.*|minion\/refresh\/.*|minion_start)$/.test(tag) ||
  /^(runner\.(rollout\.(list|status)|reactor\.(status|dead|trace)|manage\.present|jobs\.list_.*|cache\.grains)|wheel\.(key\.list_all|minions\..*))$/.test(data.fun);

function summary({ tag, data }) {
  const failed = data.success === false || tag.startsWith("natron/reactor/") || data.stage === "failed" || data.state === "failed";
  const { _stamp, id, tag: _tag, cmd, pretag, ts, pub, jid, ...rest } = data;
  let text = JSON.stringify(rest.data ?? rest);
  if (data.fun && data.tgt) text = `${data.fun} on ${data.tgt}, by ${data.user}`;
  else if (data.fun) text = tag.endsWith("/new") ? `${data.fun}, by ${data.user}` : `${data.fun} ${failed ? "failed" : "succeeded"}`;
  return el(failed ? "span.bad" : "span.faint", {}, text.slice(0, 200));
}

const branch = (node) =>
  el("li", {}, el(node.failed ? "span.bad" : "span", {}, node.text), node.below && el("ul", {}, node.below.map(branch)));

export const trace = (what) =>
  runner("reactor.trace", { seq: String(what) }).then((root) => [el("h3", {}, "Trace"), el("ul.tree.mono", {}, branch(root))]);

export function events() {
  let seen = [], held, source;
  const body = el("div");
  const open = (event) => () => showDetails(event.tag, trace(event.seq), [el("h3", {}, "Data"), json(event.data)]);
  const toRow = (event) => row(event.seq, [
    el("span.faint.mono", { title: event.time }, new Date(event.time).toLocaleTimeString([], { hourCycle: "h23" })),
    el("span.mono", { title: event.tag }, event.tag.replace(/\b\d{16}(\d{4})\b/, "…$1")), event.from, summary(event),
  ], open(event));
  const draw = () => {
    const words = filter.value.toLowerCase().split(" ");
    const matches = (event) => words.every((word) => (event.text ??= (event.tag + JSON.stringify(event.data).slice(0, 4000)).toLowerCase()).includes(word));
    const shown = (held ?? seen).filter((event) => (routine.checked || !isRoutine(event)) && (!filter.value || matches(event)));
    pause.textContent = held ? `Resume (${seen.filter((event) => event.seq > (held.at(-1)?.seq ?? 0)).length} new)` : "Pause";
    redraw(body, table(["Time.narrow", "Tag", "From.narrow", "What"], shown.reverse(), toRow, filter.value ? "No event matches." : "No events yet. They appear here as they happen."));
  };
  const drawSoon = throttled(draw, 250);
  const begin = () => {
    source?.close();
    seen = [];
    source = follow({ since: since.value }, (event) => {
      if (seen.push(event) > 2 * kept) seen = seen.slice(-kept);
      drawSoon();
    });
    draw();
  };
  const filter = search("Filter by tag or data", draw);
  const since = el("select", { "aria-label": "How far back", onchange: begin }, Object.entries(spans).map(([value, text]) => el("option", { value }, text)));
  const routine = el("input", { type: "checkbox", onchange: draw });
  const pause = button("Pause", "", () => ((held = held ? undefined : [...seen]), draw()));
  begin();
  return { bar: el("div.bar", {}, filter, since, el("label.faint", {}, routine, " routine events"), pause), body, close: () => source.close() };
}
