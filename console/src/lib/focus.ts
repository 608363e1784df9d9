/**
 * When what has the focus goes, as a row does after its Replay, a browser sends the keyboard back to
 * the top. This puts it on the row that took that place, or else on the nearest card.
 */
export function keepFocus(page: HTMLElement): () => void {
  let trail: HTMLElement[] = [];
  let rowIndex = 0;
  const note = (event: FocusEvent) => {
    trail = event.composedPath().filter((target) => target instanceof HTMLElement);
    rowIndex = trail[0]?.closest("tr")?.sectionRowIndex ?? 0;
  };
  const restore = (changes: MutationRecord[]) => {
    if (document.activeElement !== document.body || document.querySelector("dialog[open]")) return;
    const kept = trail.find(({ isConnected }) => isConnected);
    const lostDialog = changes.some(({ removedNodes }) =>
      [...removedNodes].some((node) => node instanceof HTMLDialogElement),
    );
    if (!kept || (kept === trail[0] && !lostDialog)) return;
    const rows = kept instanceof HTMLTableSectionElement ? [...kept.rows] : [];
    const place = rows[rowIndex] ?? rows.at(-1) ?? kept.closest<HTMLElement>("tr, .card, main");
    if (kept !== trail[0]) place?.setAttribute("tabindex", "-1");
    (kept === trail[0] ? kept : place)?.focus({ preventScroll: true });
  };
  const observer = new MutationObserver(restore);
  observer.observe(document.body, { childList: true, subtree: true });
  page.addEventListener("focusin", note);
  return () => {
    observer.disconnect();
    page.removeEventListener("focusin", note);
  };
}
