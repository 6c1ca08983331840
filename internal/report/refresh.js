"use strict";
const stale = document.getElementById("stale");

// Replacing the report would take away a selection, or the keyboard's place in it.
function inUse() {
  return document.getElementById("report").contains(document.activeElement) && document.activeElement.matches(":focus-visible") ||
    !getSelection().isCollapsed;
}

async function refresh() {
  // location.href may hold a password, which fetch refuses.
  const response = await fetch(location.origin + location.pathname + location.search, { signal: AbortSignal.timeout(20000) });
  if (!response.ok) throw new Error(response.statusText);
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  if (!fresh.getElementById("report")) throw new Error("not the dashboard");
  if (inUse()) return;
  for (const part of document.querySelectorAll("[data-live]")) part.replaceWith(fresh.getElementById(part.id));
}

async function tick() {
  if (document.hidden || inUse()) return;
  try {
    await refresh();
    stale.textContent = "";
  } catch {
    stale.textContent = "Could not refresh; still trying.";
  }
}

setInterval(tick, 30000);
document.addEventListener("visibilitychange", tick);
