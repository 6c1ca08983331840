"use strict";
const stale = document.getElementById("stale");

// Replacing a part would take away a selection, or the keyboard's place.
function inUse() {
  return document.querySelector("[data-live] :focus-visible") || !getSelection().isCollapsed;
}

async function refresh() {
  // A search's answer is not refreshed, so the server need not find it again.
  const query = new URLSearchParams(location.search);
  query.delete("q");
  // location.href may hold a password, which fetch refuses.
  const response = await fetch(location.origin + location.pathname + "?" + query, { signal: AbortSignal.timeout(20000) });
  if (!response.ok) throw new Error(response.statusText);
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  if (!fresh.getElementById("report")) throw new Error("not the dashboard");
  if (inUse()) return;
  const title = fold => fold.closest("tbody")?.querySelector("th").textContent + fold.firstElementChild.textContent;
  const unfolded = [...document.querySelectorAll("[data-live] details[open]")].map(title);
  for (const fold of fresh.querySelectorAll("[data-live] details")) fold.open = unfolded.includes(title(fold));
  for (const part of document.querySelectorAll("[data-live]")) part.replaceWith(fresh.getElementById(part.id) ?? "");
}

async function tick() {
  if (document.hidden) return;
  if (inUse()) {
    stale.textContent = "Paused while something is selected.";
    return;
  }
  try {
    await refresh();
    stale.textContent = "";
  } catch {
    stale.textContent = "Could not refresh; still trying.";
  }
}

setInterval(tick, 30000);
document.addEventListener("visibilitychange", tick);
// Back may bring the page out of the browser's memory, with news that no longer holds.
addEventListener("pageshow", event => { if (event.persisted) location.replace(location.href.split("#")[0]); });
