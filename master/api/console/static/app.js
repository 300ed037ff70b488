// Logging in, the views, and keeping the open one fresh.

import { follow, request } from "./api.js";
import { closeDetails, el, empty, notify, redraw, throttled } from "./dom.js";
import { events } from "./events.js";
import { jobs } from "./jobs.js";
import { minions } from "./minions.js";
import { rollouts } from "./rollouts.js";
import { rules } from "./rules.js";

// A view returns its bar and body, and may have: refresh(), wants(event) for the events that call for one,
// every for the milliseconds between others, and close().
const views = { events, rollouts, minions, jobs, rules };
const $ = (selector) => document.querySelector(selector);
let view, timer;

function show() {
  const name = Object.keys(views).find((name) => location.hash === `#${name}`) ?? "events";
  view?.close?.();
  clearInterval(timer);
  closeDetails();
  notify("");
  const shown = (view = views[name]());
  shown.update = throttled(() => document.hidden || shown.refresh?.().catch((error) => redraw(shown.body, empty(error.message))), 1000);
  redraw($("nav"), Object.keys(views).map((other, i) =>
    el("a", { href: `#${other}`, title: `Key ${i + 1}`, "aria-current": other === name && "page" }, other[0].toUpperCase() + other.slice(1))));
  redraw($("main"), shown.bar, shown.body);
  shown.update();
  if (shown.every) timer = setInterval(shown.update, shown.every);
}

function onKey(event) {
  if (event.key === "Escape") return closeDetails();
  if (event.target.matches("input, select") || event.ctrlKey || event.metaKey || event.altKey) return;
  const name = Object.keys(views)[Number(event.key) - 1];
  if (name) location.hash = name;
  if (event.key === "/") $("main input[type=search]")?.focus(), event.preventDefault();
}

function listen() {
  const source = follow({}, (event) => view.wants?.(event) && view.update());
  const say = (text, style) => Object.assign($("#link"), { textContent: text, className: style });
  source.onopen = () => (say("● live", "good"), view.update());
  source.onerror = () => {
    say("○ reconnecting", "warn");
    // A browser gives up after any answer but a stream: the hub is restarting, or the session is over.
    if (source.readyState === EventSource.CLOSED) setTimeout(() => location.reload(), 5000);
  };
}

function enter([session]) {
  $("#login").hidden = true;
  $("#app").hidden = false;
  $("#logout").textContent = `Log out ${session.user}`;
  $("#logout").onclick = () => request("POST", "/logout", {}).finally(() => location.reload());
  addEventListener("hashchange", show);
  addEventListener("keydown", onKey);
  addEventListener("visibilitychange", () => view.update());
  show();
  listen();
}

function askToLogIn(reason) {
  const form = $("#login");
  form.hidden = false;
  form.eauth.value = localStorage.eauth ?? "pam";
  $("#login p").textContent = reason;
  form.username.focus();
  form.onsubmit = (event) => {
    event.preventDefault();
    localStorage.eauth = form.eauth.value;
    request("POST", "/login", Object.fromEntries(new FormData(form))).then(enter, (error) => ($("#login p").textContent = error.message));
    form.password.value = "";
  };
}

const root = document.documentElement;
root.dataset.theme = localStorage.theme ?? "";
$("#theme").onclick = () => {
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.theme = root.dataset.theme = dark ? "light" : "dark";
};

const [, code] = location.hash.split("#code=");
if (code) {
  history.replaceState(null, "", location.pathname);
  request("POST", "/login", { eauth: "once", password: code }).then(enter, (error) => askToLogIn(error.message));
} else {
  // As in Salt, the answer to one who is not logged in is a sentence.
  request("GET", "/login").then((answer) => (Array.isArray(answer) ? enter(answer) : askToLogIn("")), (error) => askToLogIn(error.message));
}
