// The Workers page keeps itself up to date, and its buttons call the API.

const REFRESH_MS = 3000;
const outcome = document.getElementById("outcome");
const live = document.getElementById("live");
let shown = live.innerHTML;
let isStale = false;

function say(text, failed) {
  outcome.className = failed ? "toned failed" : "muted";
  outcome.textContent = text;
}

const identity = (element) => [element.dataset.path, element.dataset.body, element.href].join();

async function refresh() {
  const response = await fetch(location.href).catch(() => null);
  const page = response?.ok && new DOMParser().parseFromString(await response.text(), "text/html");
  const fresh = page && page.getElementById("live");
  if (!fresh || isStale) say(fresh ? "" : "Not up to date: the server does not answer, or has signed you out.", !fresh);
  isStale = !fresh;
  // Someone may be copying an error.
  if (!fresh || fresh.innerHTML === shown || !getSelection().isCollapsed) return;
  shown = fresh.innerHTML;
  const focused = live.contains(document.activeElement) && identity(document.activeElement);
  live.replaceChildren(...fresh.childNodes);
  [...live.querySelectorAll("a, button")].find((element) => identity(element) === focused)?.focus({ preventScroll: true });
}

async function act(button) {
  const { path, method, body } = button.dataset;
  const label = button.getAttribute("aria-label");
  try {
    const request = { method, body, headers: { "Content-Type": "application/json" } };
    const response = await fetch(`${document.body.dataset.root}/api/v1${path}`, request);
    if (!response.ok) throw new Error((await response.json()).detail);
    say(`${label}. Done.`);
  } catch (error) {
    say(`${label}. Not done: ${error.message}`, true);
    outcome.scrollIntoView({ block: "nearest" });
  }
  getSelection().removeAllRanges();
  await refresh();
}

// The second click of a double click would queue a second job.
live.addEventListener("click", ({ target, detail }) => target.matches("[data-path]") && detail < 2 && act(target));

async function keepFresh() {
  if (!document.hidden) await refresh();
  setTimeout(keepFresh, REFRESH_MS);
}

setTimeout(keepFresh, REFRESH_MS);
