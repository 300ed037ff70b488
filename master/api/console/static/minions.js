// Who is up, and the keys that wait.

import { runner, wheel } from "./api.js";
import { button, el, json, redraw, row, search, showDetails, table } from "./dom.js";

const styles = { pending: "warn", down: "bad", denied: "bad", rejected: "faint", up: "good" };

export function minions() {
  let all = [];
  const body = el("div"), counts = el("span");
  const open = ({ id, state }) => () => showDetails(id, state === "up" || state === "down"
    ? runner("cache.grains", { tgt: [id], tgt_type: "list" }).then((grains) => [el("h3", {}, "Grains"), json(grains[id] ?? "None are known.")])
    : wheel("key.finger", { match: id }).then((fingers) => [el("h3", {}, "Compare with salt-call --local key.finger on the host"), json(fingers)]));
  const decide = (label, id, style) => button(label, id, () => wheel(`key.${label.toLowerCase()}_dict`, { match: { minions_pre: [id] } }), style);
  const toRow = (minion) => row(`${minion.state} ${minion.id}`, [
    el("span.mono", {}, minion.id), el(`span.${styles[minion.state]}`, {}, `● ${minion.state}`), minion.kind, el("span.mono.faint", {}, minion.address),
    minion.state === "pending" && [decide("Accept", minion.id, "primary"), " ", decide("Reject", minion.id)],
  ], open(minion));
  const draw = () => {
    const words = filter.value.split(" ");
    const shown = all.filter(({ id, state, kind }) => words.every((word) => id.includes(word) || word === state || word === kind));
    redraw(counts, [...Map.groupBy(all, ({ state }) => state)].map(([state, some]) => el(`span.${styles[state]}`, {}, `\u2003${some.length.toLocaleString()} ${state}`)));
    redraw(body, table(["Minion", "State.narrow", "Kind.narrow", "Address.medium", ".medium"], shown, toRow,
      all.length ? "No minion matches." : "No minion has offered a key yet."));
  };
  const refresh = async () => {
    const [keys, connected] = await Promise.all([wheel("key.list_all"), wheel("minions.connections")]);
    const listed = (ids, state) => ids.map((id) => ({ id, state }));
    const accepted = keys.minions.map((id) => (Object.hasOwn(connected, id)
      ? { id, state: "up", kind: connected[id].classic ? "classic" : "native", address: connected[id].address }
      : { id, state: "down" }));
    const rank = ({ state }) => Object.keys(styles).indexOf(state);
    all = [listed(keys.minions_pre, "pending"), listed(keys.minions_denied, "denied"), listed(keys.minions_rejected, "rejected"), accepted]
      .flat().sort((a, b) => rank(a) - rank(b));
    draw();
  };
  const filter = search("Filter by id, state or kind", draw);
  return { bar: el("div.bar", {}, filter, counts), body, refresh, every: 30_000, wants: ({ tag }) => /^salt\/(auth|key|presence\/change|minion\/.*\/start)$/.test(tag) };
}
