// Elements are only ever built here, and their children are nodes or text: nothing is parsed as markup.

/** Makes an element from "tag.class.class", its attributes (on… are listeners) and its children. */
export function el(spec, attributes = {}, ...children) {
  const [tag, ...classes] = spec.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false) element.setAttribute(name, value);
  }
  for (const child of children.flat()) if (child || child === 0) element.append(child);
  return element;
}

/** Replaces an element's children, and gives the focus back to the one with the same data-key. */
export function redraw(element, ...children) {
  const key = element.contains(document.activeElement) && document.activeElement.dataset.key;
  element.replaceChildren(...children.flat().filter(Boolean));
  if (key) element.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
}

export function notify(text) {
  const notice = document.querySelector("#notice");
  notice.textContent = text;
  notice.hidden = !text;
}

/** A button that shows why its action failed. */
export function button(label, key, action, style = "") {
  const onclick = async (event) => {
    event.stopPropagation();
    try {
      notify("");
      await action();
    } catch (error) {
      notify(error.message);
    }
  };
  return el(`button.${style}`, { "data-key": `${label} ${key}`, onclick }, label);
}

export const empty = (text) => el("p.empty", {}, text);

export const search = (label, oninput) => el("input", { type: "search", placeholder: `${label}  ( / )`, "aria-label": label, oninput });

export const json = (data) => el("pre", {}, typeof data === "string" ? data : JSON.stringify(data, null, 2));

/** A row of a table. With open, a click or Enter opens it, and the arrows move between rows. */
export function row(key, cells, open) {
  const onkeydown = (event) => {
    const next = { ArrowDown: "nextElementSibling", ArrowUp: "previousElementSibling" }[event.key];
    if (next) event.currentTarget[next]?.focus();
    else if (event.key === "Enter" && event.target === event.currentTarget) open();
    else return;
    event.preventDefault();
  };
  return el("tr", open ? { "data-key": key, tabindex: 0, onclick: open, onkeydown } : {}, cells.map((cell) => el("td", {}, cell)));
}

const mostRows = 300;

/** A table of the first few hundred items, which keeps a fleet of thousands quick. Columns are "title.class". */
export function table(columns, items, toRow, none) {
  if (items.length === 0) return empty(none);
  const heads = columns.map((column) => column.split(".")).map(([title, width]) => el(`th.${width ?? ""}`, {}, title));
  return el("div", {},
    el("table", {}, el("thead", {}, el("tr", {}, heads)), el("tbody", {}, items.slice(0, mostRows).map(toRow))),
    items.length > mostRows && el("p.faint", {}, `${(items.length - mostRows).toLocaleString()} more; narrow the filter to see them.`));
}

/** A details element whose content is only built when it is first opened. */
export function folded(summary, content, open = false) {
  const fill = () => details.open && details.children.length === 1 && details.append(el("div", {}, content()));
  const details = el("details", { open, ontoggle: fill }, el("summary", {}, summary));
  fill();
  return details;
}

let opener;

/** Opens the side pane. Each part is a node, or a promise of one. */
export function showDetails(title, ...parts) {
  const pane = document.querySelector("aside");
  if (!pane.contains(document.activeElement)) opener = document.activeElement.dataset.key;
  const slots = parts.map((part) => {
    const slot = el("div", {}, el("p.faint", {}, "Loading…"));
    Promise.resolve(part).then((node) => redraw(slot, node), (error) => redraw(slot, el("p.bad", {}, error.message)));
    return slot;
  });
  redraw(pane, el("div.bar", {}, el("h2", {}, title), button("Close", "", closeDetails)), slots);
  pane.hidden = false;
  pane.focus();
}

export function closeDetails() {
  document.querySelector("aside").hidden = true;
  if (opener) document.querySelector(`main [data-key="${CSS.escape(opener)}"]`)?.focus();
  opener = undefined;
}

/** Returns a function that runs task at once, and then at most once in each pause, never twice side by side. */
export function throttled(task, pause) {
  let busy = false, again = false;
  return async function run() {
    if (busy) return void (again = true);
    busy = true;
    try {
      await task();
    } finally {
      setTimeout(() => {
        busy = false;
        if (again) (again = false), run();
      }, pause);
    }
  };
}
