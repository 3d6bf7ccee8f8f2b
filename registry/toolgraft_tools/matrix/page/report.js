// The lists that replace the table: what one release serves, or what changes between two.

const WELL = 0.75;

function cellLink(model, column, text) {
  const link = element("a", "", text);
  const target = { model: model.model, cell: nameOf(data.releases[column]) };
  link.href = address({ ...view, ...target });
  return link;
}

/** One section for each title that has models. The first `opened` titles start open. */
function sections(titles, opened, models, titleOf, describe) {
  const found = models.map(titleOf);
  return titles.map((title, place) => {
    const items = models.filter((_, each) => found[each] === title);
    const list = element("ul", "", items.map((model) => element("li", "", describe(model, title))));
    const section = element("details", "", element("summary", "", `${title} (${items.length})`), list);
    section.open = place < opened;
    return items.length > 0 && section;
  });
}

function standing(cell) {
  const text = isScored(cell) ? ordinary(cell) + basis(cell) : STATES[cell.state].words;
  return cell.loads === null ? `${text} (architecture unknown)` : text;
}

/** All the cases, if an older score does not tell them apart. */
function wellFormed(cell) {
  const score = data.scores[cell.score];
  const [total, , passed] = score.well_formed ?? [score.total, score.passed, score.passed_ordinary];
  return { passed, total };
}

function releaseReport(models, column) {
  const { engine, label } = data.releases[column];
  const share = (model) => {
    const cell = cellOf(model, column);
    return isScored(cell) ? wellFormed(cell).passed / wellFormed(cell).total : -1;
  };
  const titles = ["Serves well", "Fails more cases", "Not measured", "No parser", "Not listed"];
  const titleOf = (model) => {
    if (share(model) >= 0) return titles[share(model) >= WELL ? 0 : 1];
    return titles[{ "no parser": 3, "not listed": 4 }[cellOf(model, column).state] ?? 2];
  };
  const describe = (model) => {
    const cell = cellOf(model, column);
    const part = isScored(cell) && wellFormed(cell).total < data.scores[cell.score].total && wellFormed(cell);
    const ofPart = part ? `; well-formed: ${part.passed} of ${part.total}` : "";
    return [cellLink(model, column, model.model), `: ${standing(cell)}${ofPart}`];
  };
  return [
    element("h2", "", `${engine} ${label}, with the ${view.side} parsers`),
    element("p", "faint", `“Well” means at least ${100 * WELL}% of the well-formed cases in ordinary use: non-streaming, and one token per step.`),
    ...sections(titles, 2, [...models].sort((a, b) => share(b) - share(a)), titleOf, describe),
  ];
}

function parserChanges(old, now) {
  if (old.frontend || now.frontend) return []; // no survey lists its parsers
  const flags = { "Tool parsers": "tool_parsers", "Reasoning parsers": "reasoning_parsers" };
  return Object.entries(flags).flatMap(([label, table]) =>
    [["added", now, old], ["removed", old, now]].map(([verb, one, other]) => {
      const names = one[table].filter((name) => !other[table].includes(name));
      return names.length > 0 && element("p", "", `${label} ${verb}: ${names.join(", ")}`);
    }),
  );
}

function comparisonReport(models, from, to) {
  const [old, now] = [data.releases[from], data.releases[to]];
  const cells = (model) => [cellOf(model, from), cellOf(model, to)];
  const side = (model, column) => [cellLink(model, column, data.releases[column].label), `: ${standing(cellOf(model, column))}`];
  const changed = ([label, names]) => element("p", "change", element("strong", "", label), `: ${names.join(", ")}`);
  const describe = (model, title) => [
    element("strong", "", model.model),
    element("div", "faint", side(model, from), " → ", side(model, to)),
    ...(title === CHANGES.cases ? caseChanges(...cells(model)).map(changed) : []),
  ];
  const { cases, loads, unloads, gains, loses, same, unknown, neither } = CHANGES;
  const titles = [loads, unloads, gains, loses, cases, same, unknown, neither];
  const method =
    "Fixed and broken refer to ordinary use: non-streaming, and one token per step. Multi-token steps come with " +
    "speculative decoding. Under policy, the failing response is reasonable too. " +
    "Cases that changed between the two measurements, or could not be judged, are left out.";
  return [
    element("h2", "", `${old.engine} ${old.label} to ${now.label}, with the stock parsers`),
    element("p", "faint", method),
    ...parserChanges(old, now),
    ...sections(titles, 5, models, (model) => kindOfChange(...cells(model)), describe),
  ];
}

function drawReport(models) {
  const [from, to] = [columnOf(view.release), columnOf(view.to)];
  const parts = from < 0 ? [] : to < 0 ? releaseReport(models, from) : comparisonReport(models, from, to);
  byId("report").replaceChildren(...parts.filter(Boolean));
}
