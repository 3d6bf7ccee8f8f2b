// The data, and how one cell of it reads.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const SIDES = ["stock", "toolgraft"];
const STATES = {
  "not listed": { look: "unlisted", sign: "·", words: "not listed" },
  "no parser": { look: "no-parser", sign: "–", words: "no parser" },
  "not measured": { look: "unmeasured", sign: "?", words: "not measured" },
  "cannot run": { look: "unrunnable", sign: "×", words: "could not be run" },
  measured: { look: "measured", words: "" },
  "measured with older code": { look: "older", words: ", with older code" },
  "measured with older cases": { look: "older", words: ", with older cases" },
  inferred: { look: "measured inferred", words: ", inferred" },
  "inferred with older code": { look: "older inferred", words: ", inferred, with older code" },
  "inferred with older cases": { look: "older inferred", words: ", inferred, with older cases" },
};

/** The only way in which data reaches the page: strings become text nodes, never markup. */
function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  for (const child of children.flat()) {
    if (typeof child === "string") node.appendChild(document.createTextNode(child));
    else if (child) node.appendChild(child);
  }
  return node;
}

function cellOf(model, column, ofSide = view.side) {
  return data.cells[data.rows[model.row][ofSide][column]];
}

function isScored(cell) {
  return /^(measured|inferred)/.test(cell.state);
}

function isUnknown(model) {
  return data.releases.some((_, column) => cellOf(model, column, "stock").loads === null);
}

function basis(cell) {
  return STATES[cell.state].words + (cell.borrowed ? ", with guessed flags" : "");
}

function appearance(cell) {
  if (!isScored(cell)) return STATES[cell.state];
  const { passed_ordinary: passed, total } = data.scores[cell.score];
  const percent = Math.floor((100 * passed) / total);
  const hue = passed === total ? "all" : percent >= 75 ? "most" : percent >= 50 ? "half" : "few";
  return {
    look: `${STATES[cell.state].look} ${hue}${cell.borrowed ? " guess" : ""}`,
    sign: passed === total ? "✓" : String(percent),
    words: `${passed} of ${total} passed${basis(cell)}`,
  };
}

function nameOf(release) {
  return `${release.engine}==${release.version}${release.frontend ? `/${release.frontend.name}` : ""}`;
}

/** The place in data.releases, or -1. */
function columnOf(name) {
  return data.releases.findIndex((release) => nameOf(release) === name);
}

function ordinary(cell) {
  const { passed, passed_ordinary: usually, total } = data.scores[cell.score];
  const multiToken = passed < usually ? `, ${passed} with multi-token steps too` : "";
  return `${usually} of ${total} pass in ordinary use${multiToken}`;
}
