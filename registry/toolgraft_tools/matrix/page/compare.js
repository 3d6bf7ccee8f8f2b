// What changes for one model's stock parsers between two releases, by the rules of comparison.py.

function failuresIn(cell, isOrdinary) {
  const failures = data.scores[cell.score].failures.map((number) => data.failures[number]);
  return failures.filter((each) => each.modes.some((mode) => data.ordinary.includes(mode) === isOrdinary));
}

function failing(cell, isOrdinary) {
  return new Set(failuresIn(cell, isOrdinary).map((each) => each.case));
}

/** Sets differences of policy apart, and marks the damaged cases among the rest. */
function byKind(label, names, cell) {
  const wrong = new Map(failuresIn(cell, true).filter((each) => !each.policy).map((each) => [each.case, each]));
  const marked = (name) => (wrong.get(name).damaged ? `${name} (damaged)` : name);
  return [
    [label, names.filter((name) => wrong.has(name)).map(marked)],
    [`${label}, policy`, names.filter((name) => !wrong.has(name))],
  ];
}

/** The labelled lists of cases that are not empty. A case that was added, edited or not judged is left out. */
function caseChanges(old, now) {
  const [before, after] = [old, now].map((cell) => new Map(data.stamps[cell.stamps]));
  const unjudged = new Set([old, now].flatMap((cell) => data.scores[cell.score].left_out));
  const isSame = (name) =>
    !unjudged.has(name) && (!before.size || !after.size || before.get(name) === after.get(name));
  const only = (one, other, isOrdinary) => {
    const both = failing(other, isOrdinary);
    return [...failing(one, isOrdinary)].filter((name) => isSame(name) && !both.has(name)).sort();
  };
  const [fixed, broken] = [only(old, now, true), only(now, old, true)];
  return [
    ...byKind("fixed", fixed, old),
    ...byKind("broken", broken, now),
    ["fixed, multi-token", only(old, now, false).filter((name) => !fixed.includes(name))],
    ["broken, multi-token", only(now, old, false).filter((name) => !broken.includes(name))],
  ].filter(([, names]) => names.length);
}

const CHANGES = {
  cases: "Cases fixed or broken",
  loads: "Start to load",
  unloads: "No longer load",
  gains: "Gain a parser",
  loses: "Lose their parser",
  same: "No case changes",
  unknown: "Not compared, for lack of a stock score",
  neither: "Served by neither",
};

function kindOfChange(old, now) {
  if (old.loads === false || now.loads === false) {
    return now.loads ? CHANGES.loads : old.loads ? CHANGES.unloads : CHANGES.neither;
  }
  if (old.parsers === null) return now.parsers === null ? CHANGES.neither : CHANGES.gains;
  if (now.parsers === null) return CHANGES.loses;
  if (!isScored(old) || !isScored(now)) return CHANGES.unknown;
  return caseChanges(old, now).length ? CHANGES.cases : CHANGES.same;
}
