// Replaces only what has changed, since a reload would lose the focus and what was typed or chosen.
const stale = document.getElementById("stale");
const content = document.getElementById("content");
let shownAt = new Date();

function show(page) {
  const focused = document.activeElement.id;
  const old = [...content.children];
  const fresh = [...page.getElementById("content").children];
  const kept = fresh.map((part) => old.find((each) => each.isEqualNode(part)) ?? part);
  for (const part of old) if (!kept.includes(part)) part.remove();
  kept.forEach((part, i) => content.children[i] === part || content.insertBefore(part, content.children[i]));
  document.getElementById(focused)?.focus({ preventScroll: true });
  document.title = page.title;
}

async function refresh() {
  if (document.hidden) return;
  try {
    const address = location.origin + location.pathname + location.search;
    const options = { headers: { Accept: "text/html" }, signal: AbortSignal.timeout(10000) };
    const answer = await fetch(address, options);
    show(new DOMParser().parseFromString(await answer.text(), "text/html"));
    stale.textContent = "";
    shownAt = new Date();
  } catch {
    stale.textContent = `The sidecar does not answer. This page is from ${shownAt.toLocaleTimeString()}.`;
  }
}

setInterval(refresh, 5000);
document.addEventListener("visibilitychange", refresh);
