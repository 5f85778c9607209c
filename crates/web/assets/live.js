// Keeps the page current. The server sends each part again as HTML when the part has changed.
"use strict";

const LOST =
  "Connection lost. This page cannot reach freshet ui, so what it shows may be out of date. " +
  "If you have started the command again, open the new URL that it printed.";
const offline = document.getElementById("offline");
const liveness = document.getElementById("liveness");
let source, retry, typing, heldLog;

function connect() {
  source?.close();
  clearTimeout(retry);
  // A browser allows only six connections to one server, so a hidden tab holds none.
  if (document.hidden) return;
  source = new EventSource(document.body.dataset.stream ?? location.pathname + location.search);
  source.onerror = () => reconnect(1000);
  source.onopen = onSignOfLife;
  source.addEventListener("alive", onSignOfLife);
  source.onmessage = ({ data }) => {
    onSignOfLife();
    const template = document.createElement("template");
    template.innerHTML = data;
    const part = template.content.firstElementChild;
    if (part.id === "logs") heldLog = part;
    else show(part);
    followLog();
  };
}

// The server sends something every ten seconds.
function onSignOfLife() {
  showConnection(true);
  clearTimeout(retry);
  retry = setTimeout(reconnect, 25000, 0);
}

function reconnect(delay) {
  showConnection(false);
  source.close();
  clearTimeout(retry);
  retry = setTimeout(connect, delay);
}

function show(part) {
  const [shown, focused] = [document.getElementById(part.id), document.activeElement];
  if (!shown) return;
  morph(shown, part);
  if (focused === document.activeElement) return;
  // A row that has moved to another group is a new element.
  const same = focused.isConnected ? focused : [...shown.querySelectorAll("a")].find((it) => it.href === focused.href);
  same?.focus({ preventScroll: true });
}

// New lines would move the old ones, so they wait while the user has scrolled up or selected text.
function followLog() {
  const tail = document.querySelector(".tail");
  const isRead = !!tail && (tail.scrollTop < -2 || (!getSelection().isCollapsed && tail.contains(getSelection().anchorNode)));
  tail?.parentElement.classList.toggle("held", isRead);
  if (!heldLog || isRead) return;
  show(heldLog);
  heldLog = null;
}

function showConnection(isOpen) {
  if (offline.hidden !== isOpen) offline.textContent = isOpen ? "" : LOST;
  offline.hidden = isOpen;
  liveness.textContent = isOpen ? "Live" : "Not live";
  liveness.className = isOpen ? "good" : "";
}

// Makes `shown` equal to `wanted`, and keeps its nodes. So the focus, a selection, typed text and what
// the user has unfolded all stay.
function morph(shown, wanted) {
  if (shown.nodeType !== Node.ELEMENT_NODE) {
    if (shown.nodeValue !== wanted.nodeValue) shown.nodeValue = wanted.nodeValue;
    return;
  }
  for (const name of new Set([...shown.getAttributeNames(), ...wanted.getAttributeNames()])) {
    const value = wanted.getAttribute(name);
    if (name === "open" || shown.getAttribute(name) === value) continue;
    if (value === null) shown.removeAttribute(name);
    else shown.setAttribute(name, value);
  }
  const choice = shown.localName === "select" ? shown.value : null;
  // A link is known by its target, so that one with the focus never turns into another.
  const keyOf = (node) => `${node.nodeName} ${node.id || node.getAttribute?.("href") || ""}`;
  const spare = Map.groupBy(shown.childNodes, keyOf);
  const pairs = [...wanted.childNodes].map((child) => [spare.get(keyOf(child))?.shift(), child]);
  for (const nodes of spare.values()) nodes.forEach((node) => node.remove());
  let next = shown.firstChild;
  for (const [kept, child] of pairs) {
    if (kept) morph(kept, child);
    if (kept && kept === next) next = next.nextSibling;
    else shown.insertBefore(kept ?? child, next);
  }
  if (choice !== null && [...shown.options].some((it) => it.value === choice)) shown.value = choice;
}

// The same units as the server uses.
function showAges() {
  for (const time of document.querySelectorAll("time")) {
    const past = Math.floor((Date.now() - Date.parse(time.dateTime)) / 1000);
    const units = [[86400, "d"], [3600, "h"], [60, "m"]];
    const [size, letter] = units.find(([size]) => Math.abs(past) >= 2 * size) ?? [1, "s"];
    const age = Math.floor(Math.abs(past) / size) + letter;
    const text = past < 0 ? `in ${age}` : `${age} ago`;
    if (time.textContent !== text) time.textContent = text;
  }
}

// A filter takes effect while it is typed: the URL changes, and the stream of the new URL follows.
document.addEventListener("input", ({ target: { form } }) => {
  if (form?.id !== "filters") return;
  clearTimeout(typing);
  typing = setTimeout(() => {
    const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
    history.replaceState(null, "", location.pathname + (query.size ? `?${query}` : ""));
    connect();
  }, 150);
});

document.addEventListener("keydown", (event) => {
  const search = document.querySelector("input[type=search]");
  if (event.key !== "/" || !search || event.target.matches("input, select")) return;
  event.preventDefault();
  search.focus();
});

document.addEventListener("visibilitychange", connect);
setInterval(showAges, 1000);
setInterval(followLog, 500);
connect();
