"use strict";

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const grid = byId("grid");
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

let side = data.side;
let columns = []; // each visible column's place in data.releases, or null between engines
let chosen = null; // { model, column }
let tabStop = null;
const modelOfRow = new Map();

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

function cellOf(model, column, ofSide = side) {
  return data.cells[data.rows[model.row][ofSide][column]];
}

function isScored(cell) {
  return /^(measured|inferred)/.test(cell.state);
}

function isUnknown(model) {
  return data.releases.some((_, column) => cellOf(model, column).loads === null);
}

function appearance(cell) {
  if (!isScored(cell)) return STATES[cell.state];
  const { passed, total } = data.scores[cell.score];
  const percent = Math.floor((100 * passed) / total);
  const hue = passed === total ? "all" : percent >= 75 ? "most" : percent >= 50 ? "half" : "few";
  return {
    look: `${STATES[cell.state].look} ${hue}`,
    sign: passed === total ? "✓" : String(percent),
    words: `${passed} of ${total} passed${STATES[cell.state].words}`,
  };
}

// The table

function visibleColumns() {
  const engine = byId("engine").value;
  const isMeasured = (column) =>
    data.rows.some((row) => SIDES.some((each) => isScored(data.cells[row[each][column]])));
  const found = [];
  data.releases.forEach((release, column) => {
    if (engine && release.engine !== engine) return;
    if (byId("measured").checked && !isMeasured(column)) return;
    if (found.length && data.releases[found.at(-1)].engine !== release.engine) found.push(null);
    found.push(column);
  });
  return found;
}

function drawHead() {
  const corner = element("th", "corner");
  corner.rowSpan = 2;
  corner.setAttribute("aria-label", "Model");
  const engines = element("tr", "", corner);
  const versions = element("tr");
  columns.forEach((column, place) => {
    const release = data.releases[column];
    if (place === 0 || column === null || columns[place - 1] === null) {
      engines.append(element("th", "engine", element("span", "", release?.engine)));
    } else {
      engines.lastChild.colSpan += 1;
    }
    versions.append(element("th", "version", element("span", "", release?.version)));
  });
  return element("thead", "", engines, versions);
}

function drawRow(model) {
  const cut = model.model.lastIndexOf("/") + 1;
  const owner = element("span", "owner", model.model.slice(0, cut));
  const mark = isUnknown(model) && element("span", "faint", " *");
  const name = element("th", "", element("div", "", owner, model.model.slice(cut), mark));
  name.scope = "row";
  name.title = `${model.model} (${model.family})`;
  const row = element("tr", "", name, columns.map(() => element("td", "gap")));
  modelOfRow.set(row, model);
  return row;
}

function paintCells() {
  const appearances = new Map(data.cells.map((cell) => [cell, appearance(cell)]));
  for (const [row, model] of modelOfRow) {
    let cell = row.firstChild;
    for (const column of columns) {
      cell = cell.nextSibling;
      if (column === null) continue;
      const { engine, version } = data.releases[column];
      const { look, sign, words } = appearances.get(cellOf(model, column));
      cell.className = look;
      if (cell.textContent !== sign) cell.textContent = sign;
      cell.setAttribute("aria-label", `${model.model} on ${engine} ${version}: ${words}`);
    }
  }
  markChosen();
}

function drawTable() {
  columns = visibleColumns();
  modelOfRow.clear();
  const widths = ["names", ...columns.map((column) => (column === null ? "gap" : ""))];
  grid.replaceChildren(
    element("colgroup", "", widths.map((name) => element("col", name))),
    drawHead(),
    element("tbody", "", data.models.map(drawRow)),
  );
  filterRows();
  paintCells();
}

function filterRows() {
  const words = byId("search").value.toLowerCase().split(/\s+/);
  let count = 0;
  for (const [row, model] of modelOfRow) {
    const name = `${model.model} ${model.family}`.toLowerCase();
    const exact = [model.format, ...model.architectures].map((each) => each.toLowerCase());
    row.hidden = !words.every((word) => name.includes(word) || exact.includes(word));
    if (!row.hidden) count += 1;
  }
  byId("count").textContent = `${count} of ${data.models.length} models`;
  byId("empty").hidden = count > 0;
  setTabStop(grid.querySelector("tbody tr:not([hidden]) td"));
}

function setTabStop(cell) {
  if (tabStop && tabStop !== cell) tabStop.tabIndex = -1;
  tabStop = cell;
  if (cell) cell.tabIndex = 0;
}

function markChosen() {
  for (const node of grid.querySelectorAll(".chosen")) node.classList.remove("chosen");
  const place = chosen ? columns.indexOf(chosen.column) : -1;
  if (place < 0) return;
  const row = grid.tBodies[0].rows[data.models.indexOf(chosen.model)];
  for (const node of [row.cells[0], row.cells[place + 1], grid.tHead.rows[1].cells[place]]) {
    node.classList.add("chosen");
  }
  if (!row.hidden) setTabStop(row.cells[place + 1]);
}

function neighbour(cell, key) {
  const rows = [...modelOfRow.keys()].filter((row) => !row.hidden);
  const cells = [...cell.parentNode.querySelectorAll("td:not(.gap)")];
  const inRow = (step) => {
    const place = rows.indexOf(cell.parentNode) + step;
    return rows[Math.min(Math.max(place, 0), rows.length - 1)].cells[cell.cellIndex];
  };
  return {
    ArrowLeft: cells[cells.indexOf(cell) - 1] ?? cell,
    ArrowRight: cells[cells.indexOf(cell) + 1] ?? cell,
    ArrowUp: inRow(-1),
    ArrowDown: inRow(1),
    PageUp: inRow(-20),
    PageDown: inRow(20),
    Home: cells[0],
    End: cells.at(-1),
  }[key];
}

// The details of one cell

function choose(cell) {
  chosen = { model: modelOfRow.get(cell.parentNode), column: columns[cell.cellIndex - 1] };
  markChosen();
  drawFacts();
  byId("detail").scrollTop = 0;
  cell.scrollIntoView({ block: "nearest", inline: "nearest" });
}

function closeFacts() {
  chosen = null;
  markChosen();
  drawFacts();
  tabStop?.focus();
}

function drawFacts() {
  byId("detail").hidden = !chosen;
  if (!chosen) return;
  const { model, column } = chosen;
  const [release, cell] = [data.releases[column], cellOf(model, column)];
  const architecture = model.architectures.join(" or ") || "unknown architecture";
  const facts = element("div", "", [
    element("h2", "", `${model.model} on ${release.engine} ${release.version}`),
    element("p", "faint", `Format ${model.format} · ${architecture}`),
    element("div", "sides", SIDES.map(sideButton)),
    ...explanations(release, cell).filter(Boolean).map((text) => element("p", "", text)),
    ...(cell.loads === false || cell.parsers === null ? [] : launch(model, release, cell)),
    ...(isScored(cell) ? failureReport(model, release, data.scores[cell.score]) : []),
  ]);
  byId("facts").replaceChildren(facts);
}

function sideButton(ofSide) {
  const { look, sign, words } = appearance(cellOf(chosen.model, chosen.column, ofSide));
  const score = element("span", "", element("span", `chip ${look}`, sign), words);
  const button = element("button", "", element("span", "faint", ofSide), score);
  button.setAttribute("aria-pressed", ofSide === side);
  button.addEventListener("click", () => {
    setSide(ofSide);
    document.querySelector(".sides [aria-pressed=true]").focus();
  });
  return button;
}

function explanations(release, cell) {
  if (cell.loads === false) return ["This release does not list the model's architecture."];
  const reasons = {
    "no parser": `There is no ${side} parser for this model on this release.`,
    "not measured": "The parser exists, but it was not measured on this release.",
    "cannot run": `This release could not be run: ${release.problem}`,
  };
  const changes = {
    code: "toolgraft's code has changed since this was measured.",
    cases: "The cases have changed since this was measured.",
  };
  const changed = changes[cell.state.split(" with older ")[1]];
  const inferred =
    cell.inferred_from && `Inferred from the score of ${release.engine} ${cell.inferred_from}.`;
  const unknown = cell.loads === null && "It is unknown whether this release lists the model.";
  return [unknown, reasons[cell.state], inferred, changed, cell.note];
}

function launch(model, release, cell) {
  const patches = side === "toolgraft" ? release.patches : [];
  // A line may break only before a flag, and stays one line when it is copied.
  const words = model.launch[cell.parsers].split(/ (?=--)/).map((word) => element("span", "", word));
  const command = words.flatMap((word, place) => (place ? [" ", word] : [word]));
  const item = ([name, purpose]) => element("li", "", element("code", "", name), `: ${purpose}`);
  return [
    element("h3", "", "Launch"),
    element("pre", "launch", patches.length ? "toolgraft patch apply\n" : null, command),
    side === "toolgraft" && element("h3", "", "Patches"),
    side === "toolgraft" &&
      (patches.length ? element("ul", "", patches.map(item)) : element("p", "", "No patch is needed.")),
  ];
}

function failureReport(model, release, score) {
  if (!score.failures.length) return [];
  const byCase = new Map();
  for (const failure of score.failures.map((number) => data.failures[number])) {
    byCase.set(failure.case, [...(byCase.get(failure.case) ?? []), failure]);
  }
  const command = `toolgraft compat ${release.engine}==${release.version} --format ${model.format} --details`;
  const kind = ([what, count]) => element("li", "", what, element("span", "faint", `\u00a0×${count}`));
  const cases = [...byCase].map(([name, failures]) => failingCase(name, failures, command));
  (cases.find((each) => each.querySelector("dl")) ?? cases[0]).open = true;
  return [
    element("h3", "", "What fails"),
    element("ul", "", score.kinds.map(kind)),
    element("h3", "", `Failing cases (${byCase.size})`),
    ...cases,
  ];
}

function describeModes(modes) {
  const steps = modes.filter((mode) => mode.startsWith("step-")).map((mode) => mode.slice(5));
  const unit = steps.join() === "1" ? "token" : "tokens";
  const streamed = steps.length ? [`streaming at ${steps.join(", ")} ${unit} per step`] : [];
  const unstreamed = modes.includes("unstreamed") ? ["non-streaming"] : [];
  return `${[...unstreamed, ...streamed].join(", and ")}:`;
}

function failingCase(name, failures, command) {
  const hasValues = (failure) => failure.differences.some(([, ...values]) => values.some((x) => x !== null));
  const difference = ([field, expected, actual]) => [
    element("dt", "field", field),
    element("dt", "", "expected"),
    element("dd", "", element("pre", "", expected ?? "null")),
    element("dt", "", "actual"),
    element("dd", "actual", element("pre", "", actual ?? "null")),
  ];
  const parts = failures.flatMap((failure) => [
    element("p", "faint", describeModes(failure.modes)),
    hasValues(failure)
      ? element("dl", "", failure.differences.flatMap(difference))
      : element("p", "", `Incorrect fields: ${failure.differences.map(([field]) => field).join(", ")}`),
  ]);
  const external = "This case is from an external test suite, so its text is not stored here. To see it, run ";
  const hint = !failures.some(hasValues) && element("p", "faint", external, element("code", "", command));
  return element("details", "", element("summary", "", name), parts, hint);
}

// The controls

function setSide(name) {
  side = name;
  document.querySelector(`#sides [value=${name}]`).checked = true;
  paintCells();
  drawFacts();
}

grid.addEventListener("click", ({ target }) => {
  if (!target.matches("td:not(.gap)")) return;
  choose(target);
  target.focus({ preventScroll: true });
});
grid.addEventListener("mouseover", ({ target }) => {
  if (target.matches("td:not(.gap)")) target.title = target.getAttribute("aria-label");
});
grid.addEventListener("keydown", (event) => {
  if (event.altKey || event.ctrlKey || event.metaKey || !event.target.matches("td")) return;
  const next = neighbour(event.target, event.key);
  if (next) {
    setTabStop(next);
    next.focus({ preventScroll: true });
    next.scrollIntoView({ block: "nearest", inline: "nearest" });
    if (chosen) choose(next);
  } else if (event.key === "Enter" || event.key === " ") {
    choose(event.target);
  } else {
    return;
  }
  event.preventDefault();
});
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape" && chosen) closeFacts();
  if (event.key === "/" && event.target !== byId("search")) {
    event.preventDefault();
    byId("search").focus();
  }
});
byId("close").addEventListener("click", closeFacts);
byId("search").addEventListener("input", filterRows);
byId("sides").addEventListener("change", ({ target }) => setSide(target.value));
byId("engine").addEventListener("change", drawTable);
byId("measured").addEventListener("change", drawTable);

for (const engine of new Set(data.releases.map((release) => release.engine))) {
  byId("engine").append(element("option", "", engine));
}
byId("caveat").textContent =
  `${data.caveat} The cases were written to expose bugs, so a score is not a failure rate in production.`;
byId("unknown").hidden = !data.models.some(isUnknown);
byId("legend").open = !matchMedia("(max-width: 760px)").matches;
setSide(side);
drawTable();
