// Filters the sections, shortens the long ones, and copies commands. Every row is in the page already.
const input = document.querySelector("input");
const clear = document.getElementById("clear");
const toggles = [...document.querySelectorAll("button[data-state]")];
const isOn = (toggle) => toggle.getAttribute("aria-pressed") === "true";
const chosenObject = () => nodes[location.hash.match(/^#chain-(\d+)$/)?.[1]];

// A word matches where one begins, so "stale" does not find "unstale", and "login" finds "db-login".
function pattern(word) {
  const start = /^[\p{L}\p{N}]/u.test(word) ? "(?<![\\p{L}\\p{N}])" : "";
  return new RegExp(start + word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "iu");
}

function currentFilter() {
  const words = input.value.split(/\s+/).filter(Boolean);
  const patterns = words.map(pattern);
  const states = toggles.filter(isOn).map((toggle) => toggle.dataset.state);
  return { words, states, chosen: chosenObject(), finds: (text) => patterns.every((each) => each.test(text)) };
}

function inWords({ words, states, chosen }) {
  return [
    words.length && `Only what matches “${words.join(" ")}” is shown.`,
    states.length && `Only targets that are ${states.join(" or ")} are shown, with the chains that hold one.`,
    chosen && `Only the chain of ${chosen.name} is shown.`,
  ].filter(Boolean).join(" ");
}

// A list's `show` displays the first `limit` matches, and returns how many match and how many there are.
function rowsOf(section) {
  const items = [...section.querySelectorAll(".item")].map((row) => {
    // Every row with a next step would match the words of the commands.
    const copy = row.cloneNode(true);
    for (const each of copy.querySelectorAll(".command, summary")) each.remove();
    const sharedHolders = document.getElementById(row.dataset.holders)?.textContent ?? "";
    return { row, text: `${copy.textContent} ${sharedHolders}` };
  });
  return ({ states, finds }, limit) => {
    let matches = 0;
    for (const { row, text } of items) {
      const inState = !states.length || !row.dataset.state || states.includes(row.dataset.state);
      row.hidden = !(inState && finds(text)) || ++matches > limit;
    }
    return [matches, items.length];
  };
}

function chainsOf(section) {
  const sources = origins();
  const text = (node) => [node.name, ...node.findings.flatMap((each) => [each.state, each.cause])].join(" ");
  return ({ words, states, chosen, finds }, limit) => {
    const found = words.length ? nodes.filter((node) => finds(text(node))) : sources;
    const matches = (chosen ? [chosen] : found)
      .map((node) => ({ node, members: chainOf(node) }))
      .filter(({ members }) => chosen || !states.length || holds(members, states))
      .map(({ node, members }) => ({ node, rank: rank(worst(members)) }))
      .sort((one, other) => one.rank - other.rank);
    const list = section.querySelector("div");
    list.replaceChildren();
    for (const { node } of matches.slice(0, limit)) list.append(drawChain(node, { states, isWhole: limit === Infinity }));
    return [matches.length, chosen ? 1 : found.length];
  };
}

const lists = [...document.querySelectorAll("section")].map((section) => ({
  section,
  show: (section.id === "chains" ? chainsOf : rowsOf)(section),
}));

function showList({ section, show }, pages) {
  const limit = section.dataset.page * pages;
  const [matches, total] = show(currentFilter(), limit);
  const first = matches > limit ? `the first ${limit} of ` : "";
  section.querySelector("h2 small").textContent = first + matches + (matches < total ? ` matching, of ${total}` : "");
  const onclick = () => showList({ section, show }, pages * 5);
  Object.assign(section.querySelector(".more"), { hidden: matches <= limit, onclick });
}

function showFilter() {
  const words = inWords(currentFilter());
  document.getElementById("filter").textContent = words;
  clear.disabled = !words;
}

function showAll(pages = 1) {
  const filter = currentFilter();
  for (const list of lists) showList(list, pages);
  showFilter();
  // Paper cannot be unfolded, and a name that was searched for should not stay out of sight.
  for (const folded of document.querySelectorAll("details")) {
    const isFound = () => [...folded.querySelectorAll("a")].some((each) => filter.finds(each.textContent));
    folded.open = pages === Infinity || (filter.words.length > 0 && isFound());
  }
}

function filterChanged() {
  if (chosenObject()) history.replaceState(null, "", location.href.split("#")[0]);
  showAll();
}

// The chosen object is in the address, so that Back returns to the row, and a link can be passed on.
function showChosen() {
  const chains = lists.find(({ section }) => section.id === "chains");
  if (chains) showList(chains, 1);
  showFilter();
  if (!chosenObject()) return;
  chains.section.querySelector("h3").focus();
  chains.section.scrollIntoView();
}

async function copy(button) {
  const code = button.previousElementSibling;
  try {
    await navigator.clipboard.writeText(code.textContent);
    button.textContent = "Copied";
  } catch {
    // A page that is served without TLS has no clipboard.
    getSelection().selectAllChildren(code);
    button.textContent = document.execCommand("copy") ? "Copied" : "Selected";
  }
  setTimeout(() => (button.textContent = "Copy"), 2000);
}

input.addEventListener("input", filterChanged);
for (const toggle of toggles) {
  toggle.addEventListener("click", () => {
    toggle.setAttribute("aria-pressed", !isOn(toggle));
    filterChanged();
  });
}
clear.addEventListener("click", () => {
  input.value = "";
  for (const toggle of toggles) toggle.setAttribute("aria-pressed", false);
  filterChanged();
  input.focus();
});
addEventListener("click", ({ target }) => {
  if (target.matches(".copy")) copy(target);
  // Choosing the same object again changes no address.
  if (target.hash === location.hash && chosenObject()) showChosen();
});
addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target !== input) {
    event.preventDefault();
    input.focus();
  }
});
addEventListener("hashchange", showChosen);
addEventListener("beforeprint", () => showAll(Infinity));
addEventListener("afterprint", () => showAll());

for (const { section } of lists.slice(1)) {
  document.querySelector("nav").append(element("a", { href: `#${section.id}` }, section.querySelector("h2 span").textContent));
}
document.querySelector("search").hidden = !lists.length;
showAll();
if (chosenObject()) showChosen();
