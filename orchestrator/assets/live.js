// Keeps a page current: appends to its log, and swaps the parts marked `data-live` for fresh ones.

/** Characters of log that a page holds before it drops the oldest. */
const MOST_LOG = 2_000_000;

/** What the server last sent for each part, by id. The reader may have opened or scrolled it since. */
const sent = new Map(parts(document).map((part) => [part.id, edition(part)]));
/** @type {Set<() => Promise<void>>} */
const failing = new Set();

repeat(extendLog, () => 0.5);
repeat(refresh, () => Number(find("[data-refresh]")?.dataset.refresh ?? 60));

/**
 * @param {() => Promise<void>} work
 * @param {() => number} seconds
 */
async function repeat(work, seconds) {
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, 1000 * (failing.has(work) ? 2 : seconds())));
    if (document.hidden) continue;
    await work().then(
      () => failing.delete(work),
      () => failing.add(work),
    );
    find("#offline")?.toggleAttribute("hidden", failing.size === 0);
  }
}

/** The offset only moves once its text is in the page, so a lost connection loses and doubles nothing. */
async function extendLog() {
  const log = find("[data-more]");
  if (!log) return;
  /** @type {{text: string, next: number, open: boolean}} */
  const piece = await (await get(`${log.dataset.more}?offset=${log.dataset.next}`)).json();
  if (piece.text) log.append(piece.text);
  log.dataset.next = String(piece.next);
  if (!piece.open) delete log.dataset.more;
  if (log.textContent.length > MOST_LOG) {
    log.textContent = `[the whole log has the earlier lines]\n${log.textContent.slice(-MOST_LOG / 2)}`;
  }
}

async function refresh() {
  if (!find("[data-refresh]")) return;
  const fresh = new DOMParser().parseFromString(await (await get(location.href)).text(), "text/html");
  document.title = fresh.title;
  for (const part of parts(fresh)) {
    const old = document.getElementById(part.id);
    if (!old || sent.get(part.id) === edition(part) || isInUse(old)) continue;
    sent.set(part.id, edition(part));
    const focused = old.contains(document.activeElement) ? document.activeElement : null;
    old.replaceWith(part);
    // Only onto the same link: a key meant for one button must not press the one that took its place.
    const href = focused?.getAttribute("href");
    const twin = [...part.querySelectorAll("a")].find((it) => href && it.getAttribute("href") === href);
    twin?.focus({ preventScroll: true });
  }
}

/** @param {Element} part */
function isInUse(part) {
  const drafts = [...part.querySelectorAll("textarea")].some((box) => box.value !== "");
  return drafts || part.querySelector(".menu[open], :active") !== null;
}

/** @param {string} url */
async function get(url) {
  // A redirect leads to the sign-in page.
  const response = await fetch(url, { redirect: "error", signal: AbortSignal.timeout(30_000) });
  if (!response.ok) throw new Error(`status ${response.status}`);
  return response;
}

/** @param {Document} page */
function parts(page) {
  return [...page.querySelectorAll("[data-live]")];
}

/** @param {Element} part */
function edition(part) {
  return part.getAttribute("data-key") ?? part.outerHTML;
}

/**
 * @param {string} selector
 * @returns {HTMLElement | null}
 */
function find(selector) {
  return document.querySelector(selector);
}
