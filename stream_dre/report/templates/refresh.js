// Replaces the page's content in place, since a reload would lose the focus and what was typed.
const stale = document.getElementById("stale");
let shownAt = new Date();
const isChoosing = () => document.activeElement.matches("select") || !getSelection().isCollapsed;

async function refresh() {
  try {
    const address = location.origin + location.pathname + location.search;
    const options = { headers: { Accept: "text/html" }, signal: AbortSignal.timeout(10000) };
    const answer = await fetch(address, options);
    const page = new DOMParser().parseFromString(await answer.text(), "text/html");
    const parts = [...document.querySelectorAll("[data-live]")];
    const fresh = parts.map((part) => page.getElementById(part.id));
    if (!page.querySelector("main")) throw new Error(answer.statusText);
    if (fresh.includes(null)) return location.reload();
    stale.textContent = "";
    if (isChoosing()) return;
    const focused = document.activeElement.id;
    const chosen = [...document.querySelectorAll("select")].map((each) => [each.id, each.value]);
    parts.forEach((part, i) => part.innerHTML === fresh[i].innerHTML || part.replaceWith(fresh[i]));
    for (const [id, value] of chosen) Object.assign(document.getElementById(id) ?? {}, { value });
    document.getElementById(focused)?.focus({ preventScroll: true });
    document.title = page.title;
    shownAt = new Date();
  } catch {
    stale.textContent = `The sidecar does not answer. This page is from ${shownAt.toLocaleTimeString()}.`;
  }
}

setInterval(() => document.hidden || refresh(), 5000);
document.addEventListener("visibilitychange", () => document.hidden || refresh());
