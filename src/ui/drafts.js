// Keeps what is typed for a conflict with that conflict, through other buttons, Back and changes elsewhere, until it is used.
const PREFIX = "draft ";

/** @param {ParentNode} within */
function boxes(within) {
  return [...within.querySelectorAll("textarea")].filter((box) => box.dataset.draft);
}

/** @param {HTMLTextAreaElement} box */
function keep(box) {
  sessionStorage.setItem(PREFIX + box.dataset.draft, JSON.stringify({ path: box.dataset.path, text: box.value }));
}

/**
 * Gives a draft whose conflict has changed a card of its own.
 * @param {HTMLElement} drafts
 * @param {string} id
 * @param {string} path
 */
function strand(drafts, id, path) {
  const card = drafts.querySelector("template")?.content.cloneNode(true);
  if (!(card instanceof DocumentFragment)) return;
  card.querySelector(".path")?.append(path);
  Object.assign(card.querySelector("textarea")?.dataset ?? {}, { draft: id, path });
  drafts.append(card);
}

export function restoreDrafts() {
  const drafts = document.getElementById("drafts");
  if (!drafts) return;
  for (const key of Object.keys(sessionStorage).filter((key) => key.startsWith(PREFIX))) {
    const [id, { path, text }] = [key.slice(PREFIX.length), JSON.parse(sessionStorage.getItem(key) ?? "{}")];
    const own = () => boxes(document).find((box) => box.dataset.draft === id);
    if (!own() && !drafts.dataset.open?.split(" ").includes(id)) strand(drafts, id, path);
    const box = own();
    if (box && box.value !== text) box.value = text;
    box?.closest("details")?.setAttribute("open", "");
  }
  drafts.querySelectorAll("button").forEach((button) => (button.hidden = false));
}

document.addEventListener("input", ({ target }) => {
  if (target instanceof HTMLTextAreaElement && target.dataset.draft) keep(target);
});

document.addEventListener("click", ({ target }) => {
  const card = target instanceof HTMLElement && "discards" in target.dataset ? target.closest("section") : null;
  if (!card) return;
  boxes(card).forEach((box) => sessionStorage.removeItem(PREFIX + box.dataset.draft));
  card.remove();
});

sessionStorage.removeItem(PREFIX + document.getElementById("outcome")?.dataset.endsDraft);
addEventListener("pageshow", restoreDrafts);
