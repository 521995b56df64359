// Reading, searching and drawing one passage. Users' text reaches the page only as text nodes.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const isError = (mark) => data.errors.includes(mark.kind);
const thousands = (number) => number.toLocaleString("en");

// The positions are those of Passage and Mark in passages.py.
function readPassage([sentenceNumber, sentenceLength, start, words, joined, characters, unknown, ...sides]) {
  const [gold, predicted] = ["gold", "predicted"].map((side, i) => sides[i].map((mark) => readMark(side, mark)));
  const end = start + words.length;
  return { sentenceNumber, sentenceLength, start, end, words, joined, characters, unknown, gold, predicted };
}

function readMark(side, [start, end, label, kind, takenFor, subsets, probability, confidence]) {
  const named = { label: data.labels[label], kind: data.kinds[kind], takenFor: data.labels[takenFor] };
  return { side, start, end, subsets, probability, confidence, ...named };
}

// The passage as it was written, and the range of each of its words there.
function written(passage) {
  let text = "";
  const ranges = passage.words.map((word, index) => {
    if (index && !passage.joined.includes(passage.start + index)) text += " ";
    return [text.length, (text += word.normalize()).length];
  });
  return { text, ranges };
}

// A tokeniser may have put a space beside any of these, where the writer typed none.
const MAY_STAND_APART = /[^\p{L}\p{N}\p{M}]|[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{scx=Thai}]/u;
const TYPED_ALIKE = ["-‐‑–", "'’", '"“”'];

function searchPattern(query) {
  let [source, previous] = ["", ""];
  for (const [, space, character] of query.normalize().trim().matchAll(/(\s*)(\S)/gu)) {
    if (previous && MAY_STAND_APART.test(previous + character)) source += "\\s*";
    else if (space) source += "\\s+";
    const alike = [...(TYPED_ALIKE.find((group) => group.includes(character)) ?? character)];
    source += `[${alike.map((each) => `\\u{${each.codePointAt(0).toString(16)}}`).join("")}]`;
    previous = character;
  }
  return source ? new RegExp(source, "giu") : null;
}

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

// The characters `from` to `to`, with the search's hits and the unknown words set off.
function textNodes({ text, found, unknown }, from, to) {
  const inside = [...found, ...unknown].flat().filter((cut) => from < cut && cut < to);
  const cuts = [...new Set([from, ...inside, to])].sort((a, b) => a - b);
  return cuts.slice(1).map((end, index) => {
    const holds = ([first, last]) => first < end && end <= last;
    let node = text.slice(cuts[index], end);
    if (unknown.some(holds)) node = Object.assign(element("u", "", node), { title: "unknown label" });
    return found.some(holds) ? element("span", "found", node) : node;
  });
}

function markNode(mark, isCounted) {
  const tag = element("span", "tag", element("bdi", "", mark.label));
  tag.dir = "ltr";
  if (mark.probability !== null) tag.append(` ${mark.probability.toFixed(2)}`);
  if (mark.kind !== "correct") tag.append(" ", element("b", "", mark.kind));
  const style = mark.kind.replace(" ", "-") + (isCounted ? " counted" : "");
  return element("mark", style, element("span", "words"), " ", tag);
}

// Each of `marks` comes before those inside it. Those that cross another get a line of their own.
function sideNodes(name, hit, marks, view) {
  const { passage, marks: counted } = hit;
  const line = element("dd", "", passage.start ? "… " : "");
  line.dir = "auto";
  const open = [{ node: line, end: Infinity, to: view.text.length }];
  const crossing = [];
  let done = 0;
  const fill = ({ node }, to) => node.append(...textNodes(view, done, (done = to)));
  const close = () => fill(open.at(-1), open.pop().to);
  for (const mark of marks) {
    while (open.at(-1).end <= mark.start) close();
    if (open.at(-1).end < mark.end) {
      crossing.push(mark);
      continue;
    }
    const [from] = view.ranges[Math.max(mark.start, passage.start) - passage.start];
    const [, to] = view.ranges[Math.min(mark.end, passage.end) - passage.start - 1];
    const node = markNode(mark, counted.includes(mark));
    fill(open.at(-1), from);
    open.at(-1).node.append(node);
    open.push({ node: node.firstChild, end: mark.end, to });
  }
  while (open.length) close();
  if (passage.end < passage.sentenceLength) line.append(" …");
  return [element("dt", "", name), line, ...(crossing.length ? sideNodes("crossing", hit, crossing, view) : [])];
}

function headingNode({ passage, marks, confidence }) {
  let name = `Sentence ${thousands(passage.sentenceNumber)}`;
  if (passage.words.length < passage.sentenceLength) {
    const range = passage.characters ?? [passage.start + 1, passage.end];
    name += `, ${passage.characters ? "characters" : "words"} ${range.map(thousands).join(" to ")}`;
  }
  const place = data.places[passage.sentenceNumber - 1];
  const facts = [...new Set(marks.filter(isError).map((mark) => mark.kind))];
  if (place) facts.unshift(element("bdi", "place", place));
  if (confidence >= 0) facts.push(`confidence ${confidence.toFixed(3)}`);
  return element("p", "note", element("b", "", name), ...facts.flatMap((fact) => [" · ", fact]));
}

function hitNode(hit, pattern) {
  const { passage } = hit;
  const { text, ranges } = written(passage);
  const found = pattern ? [...text.matchAll(pattern)].map((m) => [m.index, m.index + m[0].length]) : [];
  const unknown = passage.unknown.map((position) => ranges[position - passage.start]);
  const view = { text, ranges, found, unknown };
  const gold = sideNodes("Gold", hit, passage.gold, view);
  const predicted = sideNodes("Predicted", hit, passage.predicted, view);
  return element("li", "", headingNode(hit), element("dl", "", ...gold, ...predicted));
}
