// Renders the scenarios and the trials from the page's data. All text goes into text nodes, never into markup.

/**
 * @typedef {{type: string, agent: string, text: string, from: string, to: string, reason: string, tool: string,
 *   arguments: unknown, ran: boolean, result: string | null, is_error: boolean}} Activity
 * @typedef {{user: string, activity: Activity[], reply: string | null, answered_by: string[][],
 *   stopped: string | null, invalid_reply?: string}} Exchange
 * @typedef {{turn: number, goal_completion: number | null, scores: Record<string, number>, reasoning: string,
 *   raw?: string, missed_minimums?: Record<string, number>}} Verdict
 * @typedef {{check: string, outcome: "passed" | "failed" | "not_run", detail?: string}} CheckResult
 * @typedef {{status: string, reasons: string[], thread: string, turns: number, seconds: number, transcript: Exchange[],
 *   verdicts: Verdict[], persona?: string, goals?: string[], checks?: CheckResult[], label?: boolean}} Trial
 * @typedef {[team: number, scenario: number, number: number, status: string, reason: string, label: boolean | null]} Row
 * @typedef {[passed: number, failed: number, missing: number]} Tally
 * @typedef {[name: string, tallies: Tally[]]} Scenario
 * @typedef {Node | string | false | null | undefined} Child
 */

const PAGE_SIZE = 100;
const MAX_NAME_LENGTH = 120;
const SEARCH_DELAY_MS = 200;
const CHECK_MARKS = { passed: "✓", failed: "✗", not_run: "never ran:" };

/** @param {string} id */
const getElement = (id) => /** @type {HTMLInputElement} */ (document.getElementById(id));

/** @type {[{name: string, storeOptions: string}[], Scenario[], Row[], number]} */
const [teams, scenarios, rows, chunkSize] = JSON.parse(getElement("index").textContent);
const chunkElements = /** @type {NodeListOf<HTMLScriptElement>} */ (document.querySelectorAll("script.chunk"));
let renderCount = 0;

/**
 * @param {string} tag
 * @param {string} className
 * @param {Child[]} children
 */
function createElement(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  for (const child of children) if (child) element.append(child);
  return element;
}

/** Isolated, so that right-to-left text does not reorder its neighbours. @param {string} name */
function createName(name) {
  return createElement("bdi", "", name.length > MAX_NAME_LENGTH ? `${name.slice(0, MAX_NAME_LENGTH)}…` : name);
}

/**
 * @param {Record<string, string>} filters
 * @param {Child[]} children
 */
function createLink(filters, ...children) {
  const link = createElement("a", "", ...children);
  link.setAttribute("href", `#${new URLSearchParams(filters)}`);
  return link;
}

/** @param {number} chunkIndex */
async function readChunk(chunkIndex) {
  const { type, text } = chunkElements[chunkIndex];
  if (type === "application/json") return text;
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let index = 0; index < bytes.length; index++) bytes[index] = binary.charCodeAt(index);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate-raw"))).text();
}

/**
 * @param {number} rowIndex
 * @returns {Promise<Trial>}
 */
async function loadTrial(rowIndex) {
  const json = /** @type {any} */ (JSON);
  /** An id beyond 2^53 keeps its digits. @type {(key: string, value: unknown, context?: {source: string}) => unknown} */
  const keepDigits = (_, value, context) =>
    Number.isInteger(value) && !Number.isSafeInteger(value) && context ? json.rawJSON(context.source) : value;
  return json.parse(await readChunk(Math.floor(rowIndex / chunkSize)), keepDigits)[rowIndex % chunkSize];
}

/**
 * Appends a page of `items` to `container`, and another with each click on `button`.
 * @template T
 * @param {HTMLElement} container
 * @param {HTMLElement} button
 * @param {T[]} items
 * @param {(item: T) => Node} renderItem
 */
function renderPages(container, button, items, renderItem) {
  let shownCount = 0;
  const appendPage = () => {
    container.append(...items.slice(shownCount, shownCount + PAGE_SIZE).map(renderItem));
    shownCount += PAGE_SIZE;
    button.hidden = shownCount >= items.length;
    button.textContent = `Show more (${items.length - shownCount} left)`;
  };
  button.onclick = appendPage;
  appendPage();
}

/** @param {Tally} tally */
function renderTally([passed, failed, missing]) {
  const total = passed + failed + missing;
  if (total === 0) return createElement("td", "tally quiet", "not run");
  const namespace = "http://www.w3.org/2000/svg";
  const bar = document.createElementNS(namespace, "svg");
  bar.setAttribute("class", "track");
  for (const [className, count] of Object.entries({ errored: total, failed: passed + failed, passed })) {
    const segment = bar.appendChild(document.createElementNS(namespace, "rect"));
    segment.setAttribute("class", className);
    segment.setAttribute("width", `${(100 * count) / total}%`);
  }
  const note = missing > 0 && createElement("span", "errored", `, ${missing} not scored`);
  return createElement("td", "tally", `${passed} of ${total}`, note, bar);
}

function renderScenarios() {
  /** @param {Scenario} scenario */
  const computeRate = ([, tallies]) =>
    tallies.reduce((sum, [passed, failed, missing]) => sum + passed / (passed + failed + missing || 1), 0);
  const table = getElement("scenarios");
  if (teams.length > 1) {
    const headers = ["Scenario", ...teams.map((team) => team.name)];
    table.append(createElement("tr", "", ...headers.map((name) => createElement("th", "", createName(name)))));
  }
  const sorted = scenarios.toSorted((one, other) => computeRate(one) - computeRate(other));
  renderPages(table, getElement("more-scenarios"), sorted, ([name, tallies]) =>
    createElement(
      "tr",
      "",
      createElement("td", "", createLink({ scenario: name }, createName(name))),
      ...tallies.map(renderTally),
    ),
  );
}

/** @param {Activity} activity */
function renderActivity(activity) {
  if (activity.type === "handoff") {
    const agents = createElement("b", "", createName(activity.from), " → ", createName(activity.to));
    return createElement("div", "step", agents, createElement("div", "text", activity.reason));
  }
  const agent = createElement("b", "", createName(activity.agent));
  if (activity.type !== "tool") return createElement("div", "step", agent, createElement("div", "text", activity.text));
  const { tool, ran, result } = activity;
  const outcome = !ran
    ? "never ran"
    : result === null
      ? "no result was recorded"
      : result === "" && "it printed nothing";
  return createElement(
    "div",
    "step",
    agent,
    " calls ",
    createElement("code", "", createName(tool)),
    outcome && createElement("b", ran ? "" : "not_run", ` · ${outcome}`),
    createElement("pre", "", JSON.stringify(activity.arguments)),
    result && createElement("pre", activity.is_error ? "failed" : "", `→ ${result}`),
  );
}

/** @param {Exchange} exchange */
function renderExchange({ user, activity, reply, stopped, answered_by, invalid_reply }) {
  /** @type {(className: string, speaker: string, text: string) => Node} */
  const renderMessage = (className, speaker, text) =>
    createElement(
      "div",
      `message ${className}`,
      createElement("div", "quiet", createName(speaker)),
      createElement("div", "text", text),
    );
  const authors = [...new Set(answered_by.map((path) => path.at(-1)))].join(", ") || "assistant";
  return createElement(
    "div",
    "",
    user && renderMessage("user", "user", user),
    ...activity.map(renderActivity),
    invalid_reply && renderMessage("", "the last invalid reply", invalid_reply),
    reply !== null && renderMessage("", authors, reply),
    stopped && renderMessage("failed", "no reply", stopped),
  );
}

/**
 * @param {Verdict} verdict
 * @param {boolean} isFinal
 */
function renderVerdict({ turn, goal_completion, scores, missed_minimums = {}, reasoning, raw }, isFinal) {
  const [className, text] =
    goal_completion === null
      ? ["unscored", "no valid verdict"]
      : goal_completion
        ? ["passed", "goals met"]
        : ["failed", "goals not met"];
  const scoreElements = Object.entries(scores).map(([name, score]) =>
    Object.hasOwn(missed_minimums, name)
      ? createElement("b", "failed", " · ", createName(name), ` ${score} (needs ${missed_minimums[name]})`)
      : createElement("span", "quiet", " · ", createName(name), ` ${score}`),
  );
  return createElement(
    "div",
    "",
    createElement("h4", "", isFinal ? "Judge" : `Judge, after turn ${turn}`),
    createElement("p", "", createElement("b", className, text), ...scoreElements),
    createElement("div", "text", reasoning),
    raw && createElement("pre", "step", raw),
  );
}

/** @param {CheckResult} result */
function renderCheck({ check, outcome, detail }) {
  const mark = createElement("b", outcome, CHECK_MARKS[outcome]);
  return createElement(
    "li",
    "",
    mark,
    " ",
    createElement("bdi", "", check),
    detail && createElement("div", "step text", detail),
  );
}

/** @param {string} text */
function quoteForShell(text) {
  return /^[\w.:-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}

/**
 * @param {Trial} trial
 * @param {Row} row
 */
function renderDetails(trial, [teamIndex, scenarioIndex, number]) {
  /** @type {(title: string, className: string, items?: Node[]) => Child[]} */
  const renderList = (title, className, items = []) =>
    items.length > 0 ? [createElement("h4", "", title), createElement("ul", className, ...items)] : [];
  /** @param {string} text */
  const renderItem = (text) => createElement("li", "", createElement("div", "text", text));
  const { name, storeOptions } = teams[teamIndex];
  const link = createLink(
    { team: name, scenario: scenarios[scenarioIndex][0], trial: `${number}` },
    "Link to this trial",
  );
  const command =
    trial.thread && trial.turns > 0 && `consort threads show ${quoteForShell(trial.thread)}${storeOptions}`;
  return createElement(
    "div",
    "",
    ...renderList("Why", trial.status, trial.reasons.map(renderItem)),
    ...renderList("Persona", "checks", trial.persona ? [renderItem(trial.persona)] : []),
    ...renderList("Goals", "", trial.goals?.map(renderItem)),
    ...renderList("Checks", "checks", trial.checks?.map(renderCheck)),
    createElement("h4", "", trial.transcript.length > 0 ? "Conversation" : "The conversation never began"),
    ...trial.transcript.map(renderExchange),
    ...trial.verdicts.map((verdict, index) => renderVerdict(verdict, index === trial.verdicts.length - 1)),
    createElement(
      "p",
      "quiet",
      link,
      command && ` · ${trial.seconds.toPrecision(3)} s · `,
      command && createElement("code", "", command),
    ),
  );
}

/**
 * @param {number} rowIndex
 * @param {boolean} isOpen
 */
function renderTrial(rowIndex, isOpen) {
  const [teamIndex, scenarioIndex, number, status, reason, label] = rows[rowIndex];
  const facts = createElement("span", "quiet", ` #${number}`);
  if (teams.length > 1) facts.append(" · ", createName(teams[teamIndex].name));
  if (label !== null) facts.append(` · labelled ${label ? "passing" : "failing"}`);
  const summary = createElement(
    "summary",
    "",
    createElement("b", status, status),
    createName(scenarios[scenarioIndex][0]),
    facts,
    reason && createElement("bdi", "reason quiet", reason),
  );
  const element = createElement("details", "trial", summary);
  const appendDetails = async () => element.append(renderDetails(await loadTrial(rowIndex), rows[rowIndex]));
  element.addEventListener("toggle", appendDetails, { once: true });
  element.toggleAttribute("open", isOpen);
  return element;
}

/**
 * @param {Row} row
 * @param {Record<string, string>} filters
 */
function matchesFilters([teamIndex, scenarioIndex, number, status, , label], filters) {
  const disagrees = label !== null && status === (label ? "failed" : "passed");
  return (
    (!filters.team || filters.team === teams[teamIndex].name) &&
    (!filters.scenario || filters.scenario === scenarios[scenarioIndex][0]) &&
    (!filters.trial || filters.trial === `${number}`) &&
    (!filters.status || filters.status === status || (filters.status === "disagrees" && disagrees))
  );
}

/**
 * @param {unknown} value
 * @param {string} query in lower case
 * @returns {boolean}
 */
function containsText(value, query) {
  if (typeof value === "object") return Object.values(value ?? {}).some((item) => containsText(item, query));
  return `${value}`.toLowerCase().includes(query);
}

/**
 * @param {number[]} rowIndices
 * @param {string} query
 * @param {() => boolean} isOutdated
 */
async function searchTrials(rowIndices, query, isOutdated) {
  const matches = [];
  let [loadedIndex, trials] = [-1, /** @type {any[]} */ ([])];
  for (const rowIndex of rowIndices) {
    const chunkIndex = Math.floor(rowIndex / chunkSize);
    if (isOutdated()) break;
    if (chunkIndex !== loadedIndex) [loadedIndex, trials] = [chunkIndex, JSON.parse(await readChunk(chunkIndex))];
    const { scenario, thread, reasons, goals, transcript, verdicts } = trials[rowIndex % chunkSize];
    if (containsText([scenario, thread, reasons, goals ?? [], transcript, verdicts], query)) matches.push(rowIndex);
  }
  return matches;
}

function readFilters() {
  return Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
}

async function renderTrials() {
  const [filters, renderId] = [readFilters(), ++renderCount];
  for (const id of ["search", "status", "team"]) getElement(id).value = filters[id] ?? "";
  let rowIndices = [...rows.keys()].filter((rowIndex) => matchesFilters(rows[rowIndex], filters));
  if (filters.search) {
    getElement("selection").textContent = "Searching…";
    rowIndices = await searchTrials(rowIndices, filters.search.toLowerCase(), () => renderId !== renderCount);
    if (renderId !== renderCount) return;
  }
  const selection = createElement("span", "", `${rowIndices.length} of ${rows.length} trials`);
  if (filters.scenario) selection.append(" · scenario ", createName(filters.scenario));
  if (Object.values(filters).some(Boolean)) selection.append(" · ", createLink({ status: "" }, "Show all"));
  getElement("selection").replaceChildren(selection);
  getElement("trials").replaceChildren();
  renderPages(getElement("trials"), getElement("more-trials"), rowIndices, (rowIndex) =>
    renderTrial(rowIndex, rowIndices.length === 1 || (rowIndex === rowIndices[0] && rows[rowIndex][3] !== "passed")),
  );
}

function applyControls() {
  const { scenario } = readFilters();
  const entries = [["scenario", scenario], ...["search", "status", "team"].map((id) => [id, getElement(id).value])];
  history.replaceState(null, "", `#${new URLSearchParams(entries.filter(([, value]) => value))}`);
  renderTrials();
}

async function followLink() {
  await renderTrials();
  if (location.hash) getElement("trial-section").scrollIntoView();
}

for (const link of /** @type {NodeListOf<HTMLAnchorElement>} */ (document.querySelectorAll("a:not([href])"))) {
  link.href = `#${new URLSearchParams(/** @type {Record<string, string>} */ ({ ...link.dataset }))}`;
}
let searchTimer = 0;
getElement("search").addEventListener("input", () => {
  clearTimeout(searchTimer);
  renderCount++;
  searchTimer = setTimeout(applyControls, SEARCH_DELAY_MS);
});
for (const id of ["status", "team"]) getElement(id).addEventListener("change", applyControls);
addEventListener("hashchange", followLink);
renderScenarios();
followLink();
