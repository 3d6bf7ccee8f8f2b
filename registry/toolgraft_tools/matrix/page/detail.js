// The details of one cell.

function drawFacts(chosen) {
  byId("detail").hidden = !chosen;
  if (!chosen) return;
  const { model, column } = chosen;
  const [release, cell] = [data.releases[column], cellOf(model, column)];
  const architecture = model.architectures.join(" or ") || "unknown architecture";
  const facts = element("div", "", [
    element("h2", "", `${model.model} on ${release.engine} ${release.label}`),
    element("p", "faint", `Format ${model.format} · ${architecture}`),
    element("div", "sides", SIDES.map((each) => sideButton(chosen, each))),
    isScored(cell) && element("p", "", `${ordinary(cell)}.`),
    isScored(cell) && element("ul", "tallies", data.scores[cell.score].tallies.map((text) => element("li", "", text))),
    ...explanations(model, release, cell).filter(Boolean).map((text) => element("p", "", text)),
    ...(cell.loads === false || cell.parsers === null ? [] : launch(model, release, cell)),
    ...(isScored(cell) ? failureReport(model, release, cell) : []),
  ]);
  byId("facts").replaceChildren(facts);
}

function sideButton(chosen, ofSide) {
  const { look, sign, words } = appearance(cellOf(chosen.model, chosen.column, ofSide));
  const score = element("span", "", element("span", `chip ${look}`, sign), words);
  const button = element("button", "", element("span", "faint", ofSide), score);
  button.setAttribute("aria-pressed", ofSide === view.side);
  button.addEventListener("click", () => {
    go({ side: ofSide });
    document.querySelector(".sides [aria-pressed=true]").focus();
  });
  return button;
}

function explanations(model, release, cell) {
  if (cell.loads === false) return ["This release does not list the model's architecture."];
  const reasons = {
    "no parser": `There is no ${view.side} parser for this model on this release.`,
    "not measured": "The parser exists, but it has no score on this release.",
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
  const frontend =
    release.frontend && `This is the ${release.frontend.name} frontend. It has its own parsers, and toolgraft runs as a proxy in front of it.`;
  const isUnparsed = view.side === "stock" && isScored(cell) && model.reasons && !data.reasoning_parsers[cell.parsers];
  const unparsed = cell.needs_no_flags
    ? "It parses this model with no parser flags."
    : isUnparsed && "It runs with no reasoning parser, so reasoning stays in the content and is not judged.";
  const leftOut = isScored(cell) && data.scores[cell.score].left_out.length;
  const unjudged = leftOut && `Cases left out, as they need the model's own tokenizer, or the server's grammar forbids them: ${leftOut}.`;
  const borrowed = cell.borrowed && "These flags are a guess: the engine documents them for another family of this format.";
  return [unknown, frontend, reasons[cell.state], borrowed, inferred, changed, unparsed, unjudged, cell.note];
}

function launch(model, release, cell) {
  const isGrafted = view.side === "toolgraft";
  const patches = isGrafted ? release.patches : [];
  const downloads = model.downloads[release.engine].map((line) => line.replaceAll("{version}", release.version));
  const isProxied = isGrafted && release.frontend;
  const ours = isProxied ? ' ".[proxy]"' : isGrafted ? " ." : "";
  const install = [`pip install ${release.engine}==${release.version}${ours}`, ...downloads];
  const server = (release.frontend ? `${release.frontend.variable}=1 ` : "") + model.launch[cell.parsers];
  const start = [...(patches.length ? ["toolgraft patch apply"] : []), server];
  const item = ([name, purpose]) => element("li", "", element("code", "", name), `: ${purpose}`);
  return [
    ...commands("Install", install),
    isGrafted && element("p", "faint", "Run it in a clone of toolgraft, or put toolgraft's wheel in place of the dot."),
    downloads.length > 0 &&
      element("p", "faint", "The engine's wheel lacks this chat template. If the release's tag lacks it too, use a later tag."),
    ...commands("Launch", start),
    ...(isProxied ? commands("Proxy", [release.frontend.proxy]) : []),
    isGrafted && element("h3", "", "Patches"),
    isGrafted && (patches.length ? element("ul", "", patches.map(item)) : element("p", "", "No patch is needed.")),
  ];
}

function commands(title, lines) {
  // A line may break only before a flag, and stays one line when it is copied.
  const pieces = lines.join("\n").split(/( (?=--)|\n)/);
  const spans = pieces.map((piece, place) => (place % 2 ? piece : element("span", "", piece)));
  const block = element("pre", `commands ${title.toLowerCase()}`, spans);
  const button = element("button", "copy", "Copy");
  button.title = `Copy the ${title.toLowerCase()} commands`;
  button.setAttribute("aria-live", "polite");
  button.addEventListener("click", async () => {
    try {
      await navigator.clipboard.writeText(block.textContent);
      button.textContent = "Copied";
    } catch {
      // Browsers give no clipboard to a page that is served over plain HTTP.
      getSelection().selectAllChildren(block);
      button.textContent = "Selected: copy it now";
    }
  });
  return [element("div", "heading", element("h3", "", title), button), block];
}

function failureReport(model, release, cell) {
  const score = data.scores[cell.score];
  if (!score.failures.length) return [];
  const byCase = new Map();
  for (const failure of score.failures.map((number) => data.failures[number])) {
    byCase.set(failure.case, [...(byCase.get(failure.case) ?? []), failure]);
  }
  const command = !release.frontend && `toolgraft compat ${release.engine}==${release.version} --format ${model.format} --details`;
  const kind = ([what, count]) => element("li", "", what, element("span", "faint", `\u00a0×${count}`));
  const outputs = new Map(data.outputs[model.format]);
  const label = cell.state.includes("older") ? "raw output, as the case is now" : "raw output";
  const raw = (name) =>
    outputs.has(name) && [element("p", "faint", `${label}:`), element("pre", "raw", outputs.get(name))];
  const cases = [...byCase].map(([name, failures]) => failingCase(name, raw(name), failures, command));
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

function failingCase(name, raw, failures, command) {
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
  const external = "This case is from an external test suite, or was removed, so its text is not here.";
  const replay = " To replay the cases, run ";
  const hint = !raw && element("p", "faint", external, command && [replay, element("code", "", command)]);
  const ordinaries = failures.filter((each) => each.modes.some((mode) => data.ordinary.includes(mode)));
  const tags = [
    failures[0].damaged && "damaged or cut",
    !ordinaries.length && "multi-token only",
    (ordinaries.length ? ordinaries : failures).every((each) => each.policy) && "policy",
  ].filter(Boolean);
  const summary = element("summary", "", name, tags.length > 0 && element("span", "faint", ` (${tags.join(", ")})`));
  return element("details", "", summary, raw, parts, hint);
}
