const PATIENCE_MS = 8000;

/** Replaces `#live` with a newer copy for as long as that asks for one. */
async function keepLive() {
  for (;;) {
    const live = document.getElementById("live");
    const { refreshMs, refreshUrl = "" } = live?.dataset ?? {};
    if (!live || !refreshMs) return;
    await new Promise((resolve) => setTimeout(resolve, Number(refreshMs)));
    if (document.hidden) continue;
    const fresh = await fetchLive(refreshUrl).catch(() => null);
    if (fresh) live.replaceWith(fresh);
    else live.classList.add("stale");
  }
}

/** @param {string} url */
async function fetchLive(url) {
  const response = await fetch(url, { signal: AbortSignal.timeout(PATIENCE_MS) });
  return new DOMParser().parseFromString(await response.text(), "text/html").getElementById("live");
}

keepLive();

document.addEventListener("change", ({ target }) => {
  if (!(target instanceof HTMLInputElement) || !target.dataset.ticks) return;
  for (const box of document.getElementsByName(target.dataset.ticks)) {
    /** @type {HTMLInputElement} */ (box).checked = target.checked;
  }
});
