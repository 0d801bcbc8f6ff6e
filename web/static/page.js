// What every page does: filters that apply at once, copy buttons, and triage in place.

const root = document.body.dataset.root;

function applyFilters(form, changed) {
  const query = new URLSearchParams();
  for (const field of form.elements) {
    const several = field.selectedOptions?.[0]?.dataset.values;
    for (const value of several ? JSON.parse(several) : [field.value]) {
      if (field.name && value) query.append(field.name, value);
    }
  }
  // So that someone at a keyboard goes on where they were.
  sessionStorage.setItem("focus", changed.closest("label").firstChild.textContent);
  location.href = `${location.pathname}?${query}`;
}

document.addEventListener("change", ({ target }) => {
  if (target.form?.matches("[data-live]") && target.matches("select")) applyFilters(target.form, target);
});

const focused = sessionStorage.getItem("focus");
sessionStorage.removeItem("focus");
for (const label of document.querySelectorAll("[data-live] label")) {
  if (label.firstChild.textContent === focused) label.control.focus();
}
// The browser would otherwise show the choice that led away from this page.
addEventListener("pageshow", () => document.querySelectorAll("[data-live]").forEach((form) => form.reset()));

async function copy(button) {
  try {
    await navigator.clipboard.writeText(button.dataset.copy);
  } catch {
    // Over plain HTTP to another machine, browsers offer only this way.
    const holder = document.body.appendChild(Object.assign(document.createElement("textarea"), { value: button.dataset.copy }));
    holder.style.position = "fixed";
    holder.select();
    document.execCommand("copy");
    holder.remove();
    button.focus();
  }
  button.dataset.label ??= button.textContent;
  button.textContent = "Copied";
  setTimeout(() => (button.textContent = button.dataset.label), 1500);
}

document.addEventListener("click", ({ target }) => target.matches("[data-copy]") && copy(target));

// Sends only what was edited, so that two people at one alert do not undo each other.
async function triage(form, state) {
  const status = form.querySelector("[role=status]");
  const edited = [...form.querySelectorAll("input, textarea")].filter((field) => field.value !== field.defaultValue);
  const patch = { ...Object.fromEntries(edited.map((field) => [field.name, field.value])), ...(state && { state }) };
  const id = form.dataset.triage;
  try {
    const request = { method: "PATCH", headers: { "Content-Type": "application/json" }, body: JSON.stringify(patch) };
    const response = await fetch(`${root}/api/v1/alerts/${id}`, request);
    if (!response.ok) throw new Error((await response.json()).detail);
    const page = await (await fetch(`${root}/alerts?id=${id}`)).text();
    const saved = new DOMParser().parseFromString(page, "text/html").querySelector(`[data-triage="${id}"]`);
    form.closest("article")?.querySelector(".state")?.replaceWith(saved.closest("article").querySelector(".state"));
    form.replaceWith(saved);
    saved.querySelector("[role=status]").textContent = "Saved.";
    saved.querySelector("[aria-pressed=true], button").focus();
  } catch (error) {
    status.className = "toned failed";
    status.textContent = `Not saved: ${error.message}`;
  }
}

document.addEventListener("submit", (event) => {
  if (!event.target.matches("[data-triage]")) return;
  event.preventDefault();
  triage(event.target, event.submitter?.value);
});
