// The reactor's rules, and its dead letters.

import { runner } from "./api.js";
import { button, el, redraw, row, showDetails, table } from "./dom.js";
import { trace } from "./events.js";

export function rules() {
  const body = el("div");
  const act = (label, key, fun, kwarg) => button(label, key, () => runner(fun, kwarg).then(refresh));
  const ruleRow = ([name, rule]) => row(name, [
    el("span.mono", {}, name), rule.matched, rule.fired, rule.suppressed, el(rule.failed ? "span.bad" : "span", {}, rule.failed), rule.queued,
    rule.breaker === "open" ? [el("span.bad", {}, "open "), act("Reset", name, "reactor.reset", { name })] : el("span.faint", {}, "closed"),
  ]);
  const letterRow = ({ seq, rule, tag, reason }) => row(`${seq} ${rule}`, [
    el("span.mono", {}, tag), rule, el("span.bad", {}, reason), act("Run again", `${seq} ${rule}`, "reactor.redrive", { seq, rule }),
  ], () => showDetails(tag, el("p.bad", {}, reason), trace(seq)));
  async function refresh() {
    const [status, dead] = await Promise.all([runner("reactor.status"), runner("reactor.dead")]);
    redraw(body,
      table(["Rule", "Matched.narrow", "Fired.narrow", "Suppressed.narrow", "Failed.narrow", "Queued.narrow", "Breaker.medium"],
        Object.entries(status), ruleRow, "The master has no reactor rules."),
      el("h3", {}, "Dead letters"),
      table(["Event", "Rule.medium", "Why", ".narrow"], dead.reverse(), letterRow, "No firing has failed or come too late."));
  }
  return { body, refresh, every: 30_000, wants: ({ tag, cause }) => tag.startsWith("natron/reactor/") || cause };
}
