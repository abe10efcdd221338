// Draws what one object comes from and feeds as nested lists, which the browser lays out.
const BRANCHES_AT_FIRST = 12;
const nodes = JSON.parse(document.getElementById("nodes").textContent);
for (const node of nodes) node.down = [];
for (const node of nodes) {
  node.up = [...node.sources, ...node.askers].map((id) => nodes[id]);
  for (const input of node.up) input.down.push(node);
}

// Strings among the children become text, never markup.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}
const faint = (text) => element("span", { className: "faint" }, text);
const badge = ({ tone, state }) => element("span", { className: `badge ${tone}` }, state);
const link = (node) => element("a", { href: `#chain-${node.id}` }, node.name);

// The object, and all that lies in one direction from it: "up" or "down".
function reach(node, direction) {
  const found = new Set([node]);
  for (const each of found) for (const next of each[direction]) found.add(next);
  return [...found];
}
const chainOf = (node) => [...new Set([...reach(node, "up"), ...reach(node, "down")])];
const rank = (node) => node.findings[0]?.rank ?? Number.MAX_SAFE_INTEGER;
const worst = (members) => members.reduce((one, other) => (rank(other) < rank(one) ? other : one));
const isBehind = (node) => !["fresh", ""].includes(node?.findings[0]?.tone ?? "");
const holds = (members, states) =>
  members.some((node) => node.findings.some((finding) => states.includes(finding.state)));

// The objects whose chains show every link: the true sources, and then whatever none of them leads to.
function origins() {
  const isSource = (node) => !node.up.length && node.down.some((next) => next.sources.includes(node.id));
  const found = nodes.filter(isSource);
  const covered = new Set(found.flatMap((node) => reach(node, "down")));
  for (const node of nodes) {
    if (node.up.length && !covered.has(node)) {
      found.push(node);
      for (const each of reach(node, "down")) covered.add(each);
    }
  }
  return found;
}

// Names the worst object that is behind for a reason of its own, and not because another one is.
function cause(members) {
  const culprit = (node) => nodes[node.findings[0].culprit];
  const causes = members.filter((node) => isBehind(node) && (culprit(node) === node || !isBehind(culprit(node))));
  const node = worst(causes.length ? causes : members);
  const [finding] = node.findings;
  if (finding.tone === "fresh") return [badge(finding), " Nothing in this chain is stale."];
  const others = members.filter((each) => each !== node && isBehind(each)).length;
  const more = others ? ` (and ${others} more not fresh)` : "";
  const namesItself = finding.cause.startsWith(`${node.name} `);
  const words = namesItself ? finding.cause : [node.name, finding.cause].filter(Boolean).join(": ");
  return [badge(finding), ` ${words}`, faint(more)];
}

function label(node, remark) {
  const findings = node.findings.flatMap((each) => [" ", badge(each), faint(each.cause && ` ${each.cause}`)]);
  return element("div", {}, link(node), ...findings, faint(remark));
}

// The branches that hold a wanted state come first, and then the worst.
function branches(parent, direction, view, shown) {
  const ranked = parent[direction].map((node) => {
    const members = reach(node, direction);
    return { node, wanted: holds(members, view.states), rank: rank(worst(members)) };
  });
  ranked.sort((one, other) => other.wanted - one.wanted || one.rank - other.rank);

  function item({ node }) {
    const [input, target] = direction === "up" ? [node, parent] : [parent, node];
    const role = target.askers.includes(input.id) ? (direction === "up" ? " (asks for it)" : " (asked for)") : "";
    const goesOn = node[direction].length > 0;
    if (goesOn && shown.has(node)) return element("li", {}, label(node, `${role} (continued elsewhere in this tree)`));
    shown.add(node);
    return element("li", {}, label(node, role), goesOn ? branches(node, direction, view, shown) : "");
  }

  const list = element("ul");
  function grow(count) {
    for (const each of ranked.splice(0, count)) list.append(item(each));
    if (!ranked.length) return;
    const more = element("li", {}, element("button", { onclick: showRest }, `Show ${ranked.length} more`));
    function showRest() {
      const last = more.previousSibling;
      more.remove();
      grow(Infinity);
      last.nextSibling.querySelector("a").focus();
    }
    list.append(more);
  }
  grow(view.isWhole ? Infinity : BRANCHES_AT_FIRST);
  return list;
}

// `view` has the wanted `states`, and with `isWhole` nothing is left for a button to show.
function drawChain(node, view) {
  const sides = Object.entries({ up: "comes from", down: "feeds" })
    .filter(([direction]) => node[direction].length)
    .map(([direction, words]) =>
      element("li", { className: direction }, faint(words), branches(node, direction, view, new Set([node]))),
    );
  const why = element("span", { className: "cause" }, ...cause(chainOf(node)));
  const heading = element("h3", { tabIndex: -1 }, `The chain of ${node.name}`, why);
  return element("article", {}, heading, label(node, ""), element("ul", {}, ...sides));
}
