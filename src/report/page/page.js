
// Draws the e-graph around a register. Words from the input only ever become text nodes.
"use strict";
const COLUMNS = 3;
const CLASSES_IN_COLUMN = 6;
const READERS = 12;
const BEND = 28;

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function link(text, action) {
  const made = Object.assign(element("a", "register", text), { onclick: action, tabIndex: 0 });
  made.onkeydown = event => event.key === "Enter" && action();
  return made;
}

// The classes that `start` reads, by distance, with those of extracted nodes first.
function columnsFrom(classes, start) {
  const columns = [[start]];
  while (columns.length < COLUMNS) {
    const nodes = columns.at(-1).flatMap(at => classes[at].nodes);
    const inputs = nodes.sort((a, b) => b.isExtracted - a.isExtracted).flatMap(node => node.inputs);
    const fresh = [...new Set(inputs)].filter(at => !columns.flat().includes(at));
    columns.push(fresh.slice(0, CLASSES_IN_COLUMN));
  }
  return columns.filter(column => column.length);
}

function drawEdges(canvas, edges) {
  const svg = tag => document.createElementNS("http://www.w3.org/2000/svg", tag);
  const [layer, frame] = [svg("svg"), canvas.getBoundingClientRect()];
  for (const [from, to, isExtracted] of edges) {
    const [a, b] = [from, to].map(each => each.getBoundingClientRect());
    const [y1, y2] = [a.top + 11 - frame.top, b.top + 11 - frame.top];
    // An edge to the same column or an earlier one comes in from the right.
    const [x1, bend1] = b.right < a.left ? [a.left - frame.left, -BEND] : [a.right - frame.left, BEND];
    const [x2, bend2] = b.left > a.right ? [b.left - frame.left, -BEND] : [b.right - frame.left, BEND];
    const path = svg("path");
    path.setAttribute("d", `M${x1} ${y1}C${x1 + bend1} ${y1} ${x2 + bend2} ${y2} ${x2} ${y2}`);
    path.classList.toggle("extracted", Boolean(isExtracted));
    layer.append(path);
  }
  canvas.append(layer);
}

// Puts the graph below `row`, in place of the function's last one.
function show(section, classes, start, row) {
  const go = at => link(classes[at].name, () => show(section, classes, at, row));
  const [boxes, edges] = [new Map(), []];
  const drawNode = node => {
    const why = node.isInput ? "input" : node.rules.join(", ");
    const parts = [element("span", "", node.text), element("span", "soft", node.cost), element("small", "", why)];
    const made = element("div", node.isExtracted ? "node extracted" : "node", ...parts);
    edges.push(...node.inputs.map(input => [made, input, node.isExtracted]));
    return made;
  };
  const drawClass = at => {
    const { block, leftOut, nodes } = classes[at];
    const isLive = nodes.some(node => node.isExtracted);
    const note = ` bb.${block}${isLive ? "" : ", not needed"}${leftOut ? `, ${leftOut} more not shown` : ""}`;
    const title = element("div", "", element("b", "", go(at)), element("span", "soft", note));
    boxes.set(at, element("div", isLive ? "class" : "class dead", title, ...nodes.map(drawNode)));
    return boxes.get(at);
  };
  const canvas = element("div", "", ...columnsFrom(classes, start).map(each => element("div", "column", ...each.map(drawClass))));
  const readers = [...classes.keys()].filter(at => classes[at].nodes.some(node => node.inputs.includes(start)));
  const readBy = readers.slice(0, READERS).flatMap(at => [" ", go(at)]);
  const heading = element("p", "",
    element("b", "", `E-graph around ${classes[start].name}`),
    element("span", "soft", ...(readers.length ? ["read by", ...readBy, readers.length > READERS ? " …" : ""] : [])),
    element("span", "soft", "each node with its own cost"),
    element("span", "key", "extracted"),
    link("close", () => holder.remove()));
  const cell = Object.assign(element("td", "", element("div", "panel", heading, element("div", "graph", canvas))), { colSpan: 3 });
  const holder = element("tr", "holder", cell);
  section.querySelector(".holder")?.remove();
  row.after(holder);
  drawEdges(canvas, edges.filter(([, to]) => boxes.has(to)).map(([from, to, mark]) => [from, boxes.get(to), mark]));
}

// Makes a function's registers into links, and shows the chosen one, or else its best change.
function prepare(section) {
  const script = section.querySelector("script");
  if (!script || !section.open) return;
  script.remove();
  const data = JSON.parse(script.textContent);
  const classes = data.classes.map(([name, block, leftOut, nodes]) => ({
    name, block, leftOut,
    nodes: nodes.map(([text, cost, rules, inputs, isInput, isExtracted]) => ({ text, cost, rules, inputs, isInput, isExtracted })),
  }));
  const positions = new Map(classes.map(({ name }, at) => [name, at]));
  const homes = new Map();
  for (const cell of section.querySelectorAll(".old, .new")) {
    const [row, pieces] = [cell.parentNode, cell.firstChild.data.split(/(%[\w$-]+)/)];
    const results = pieces.findIndex(piece => piece.includes(" = "));
    pieces.slice(0, results + 1).forEach(piece => homes.set(positions.get(piece), row));
    cell.firstChild.replaceWith(...pieces.map(piece =>
      positions.has(piece) ? link(piece, () => show(section, classes, positions.get(piece), row)) : piece));
  }
  homes.delete(undefined);
  const cost = at => Number(homes.get(at).querySelector(".why b")?.textContent ?? Infinity);
  const best = [...homes.keys()].filter(at => cost(at) < Infinity).sort((a, b) => cost(a) - cost(b))[0];
  const start = data.start ?? best;
  if (start === undefined) return;
  const row = homes.get(start) ?? section.querySelector("tbody tr");
  row.classList.remove("far");
  show(section, classes, start, row);
}

for (const section of document.querySelectorAll(".function")) {
  section.addEventListener("toggle", () => prepare(section));
  prepare(section);
}
const openLinked = () => document.querySelector(".function:target")?.setAttribute("open", "");
addEventListener("hashchange", openLinked);
openLinked();
