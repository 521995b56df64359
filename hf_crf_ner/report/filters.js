// The list of sentences: its filters, its pages, and the URL that holds both. It follows passages.js.

const PAGE_SIZE = 25;

const passages = data.passages.map(readPassage);
const form = byId("filters");
const controls = form.elements;
const links = [...document.querySelectorAll('a[href^="#show="]')];
let hits = [];
let pattern = null;
let page = 0;
let isTyping = false;

// One entity has to pass all of these; it is not enough that several pass one each.
function chosenTests() {
  const { show, side, type, taken_for: takenFor, names } = Object.fromEntries(new FormData(form));
  const kindTests = { all: null, errors: isError };
  return [
    show in kindTests ? kindTests[show] : (mark) => mark.kind === show,
    side && ((mark) => mark.side === side),
    type && ((mark) => mark.label === type),
    takenFor && ((mark) => mark.takenFor === takenFor),
    names && ((mark) => mark.subsets & (1 << data.subsets.indexOf(names))),
  ].filter(Boolean);
}

function findHits() {
  const tests = chosenTests();
  const isUnjudgedWanted = controls.show.value === "not judged"; // No table counts those.
  const passes = (mark) => (isUnjudgedWanted || mark.kind !== "not judged") && tests.every((test) => test(mark));
  const found = [];
  for (const passage of passages) {
    if (pattern && (passage.text ??= written(passage).text).search(pattern) < 0) continue;
    const marks = [...passage.gold, ...passage.predicted].filter(passes);
    if (tests.length && !marks.length) continue;
    const confidence = Math.max(-1, ...marks.filter(isError).map((mark) => mark.confidence ?? -1));
    found.push({ passage, marks, confidence });
  }
  // The sort is stable, so without probabilities the order is the file's.
  return found.sort((a, b) => b.confidence - a.confidence);
}

function describeHits() {
  if (!hits.length) return "No sentence matches.";
  // An entity may lie in several parts of a long sentence.
  const starts = { gold: new Set(), predicted: new Set() };
  for (const { passage, marks } of hits) {
    for (const mark of marks) starts[mark.side].add(`${passage.sentenceNumber} ${mark.start} ${mark.end} ${mark.label}`);
  }
  const sides = controls.side.value ? [controls.side.value] : ["gold", "predicted"];
  const counts = sides.map((side) => `${thousands(starts[side].size)} ${side}`).join(" and ");
  const sentences = new Set(hits.map((hit) => hit.passage.sentenceNumber)).size;
  const parts = hits.length > sentences ? `, listed in ${thousands(hits.length)} parts` : "";
  const entities = starts[sides.at(-1)].size === 1 ? "entity" : "entities";
  return `${counts} ${entities} in ${thousands(sentences)} sentence${sentences === 1 ? "" : "s"}${parts}.`;
}

function showPage(wanted) {
  const pages = Math.max(1, Math.ceil(hits.length / PAGE_SIZE));
  page = Math.min(Math.max(Math.trunc(wanted) || 0, 0), pages - 1);
  const shown = hits.slice(page * PAGE_SIZE, (page + 1) * PAGE_SIZE);
  byId("passages").replaceChildren(...shown.map((hit) => hitNode(hit, pattern)));
  byId("pager").hidden = pages === 1;
  byId("pages").textContent = thousands(pages);
  Object.assign(byId("page"), { value: page + 1, max: pages });
  byId("previous").disabled = page === 0;
  byId("next").disabled = page === pages - 1;
}

function applyFilters(wantedPage = 0) {
  const isWrongType = controls.show.value === "wrong type" && controls.side.value !== "predicted";
  controls.taken_for.parentElement.hidden = !isWrongType;
  if (!isWrongType) controls.taken_for.value = "";
  pattern = searchPattern(controls.search.value);
  hits = findHits();
  byId("matches").textContent = describeHits();
  showPage(wantedPage);
}

// A value that this report lacks, as in a link to an earlier one, leaves its filter as it starts.
function applyFragment(fragment) {
  const values = new URLSearchParams(fragment.slice(1));
  form.reset();
  for (const control of form.querySelectorAll("[name]")) {
    const value = values.get(control.name);
    const isOffered = !control.options || [...control.options].some((option) => option.value === value);
    if (value !== null && isOffered) control.value = value;
  }
  applyFilters(Number(values.get("page") ?? 1) - 1);
}

// A run of keystrokes in the search box is one step for Back.
function remember({ typed = false } = {}) {
  const values = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  if (page) values.set("page", page + 1);
  if (location.hash === `#${values}`) return;
  history[typed && isTyping ? "replaceState" : "pushState"](null, "", `#${values}`);
  isTyping = typed;
}

// Focus follows the view, or the next key would act on something out of sight.
function goToList() {
  byId("sentences").scrollIntoView();
  byId("matches").focus();
}

// After Back or Forward. `link` is the one by which the reader had left this view, if any.
function refocus(link) {
  if (link) link.focus();
  else if (!location.hash) document.activeElement.blur();
  else if (!form.contains(document.activeElement)) goToList();
}

function turnTo(wanted) {
  showPage(wanted);
  remember();
  goToList();
}

form.addEventListener("input", (event) => {
  applyFilters();
  remember({ typed: event.target === controls.search });
});
form.addEventListener("submit", (event) => event.preventDefault());
byId("clear").addEventListener("click", () => {
  applyFragment("");
  remember();
});
byId("previous").addEventListener("click", () => turnTo(page - 1));
byId("next").addEventListener("click", () => turnTo(page + 1));
byId("page").addEventListener("change", (event) => turnTo(Number(event.target.value) - 1));
document.addEventListener("click", (event) => {
  const link = event.target.closest("a");
  if (!links.includes(link) || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  applyFragment(link.hash);
  history.replaceState({ link: links.indexOf(link) }, "");
  remember();
  goToList();
});
addEventListener("popstate", (event) => {
  isTyping = false;
  applyFragment(location.hash);
  setTimeout(refocus, 0, links[event.state?.link]); // Once the browser has restored its scrolling.
});
// A browser leaves a focused count where it is if any of it shows, or if it is under a sticky heading.
byId("confusion")?.addEventListener("focusin", ({ target }) => {
  if (target.matches("a:focus-visible")) target.scrollIntoView({ block: "nearest", inline: "end" });
});
applyFragment(location.hash);
if (location.hash) goToList();
