"use strict";
// Shows the frames that walk.py worked out. There is no calculus here.
const byId = (id) => document.getElementById(id);
const frames = JSON.parse(byId("frames").textContent);
const svg = document.querySelector("#stage svg");
const all = (selector) => [...svg.querySelectorAll(selector)];
const [boxes, links, grads] = [all(".box"), all(".link"), all(".grad")];
const last = frames.length - 1;
const heads = {
  forward: ["formula", "with its numbers", "value"],
  backward: ["upstream gradient", "× local derivative", "= contribution", "added to", "sum so far"],
};
let at = 0;
let timer = null;

function add(parent, tag, text = "") {
  const element = parent.appendChild(document.createElement(tag));
  element.textContent = text;
  return element;
}

function showPicture(frame) {
  const ahead = frames.slice(at + 1).filter((later) => later.phase === "forward");
  const waiting = new Set(ahead.map((later) => later.box));
  const sums = {};
  for (const earlier of frames.slice(0, at + 1)) Object.assign(sums, earlier.grads);
  boxes.forEach((box, k) => {
    box.classList.toggle("waiting", waiting.has(k));
    box.classList.toggle("current", k === frame.box);
  });
  for (const link of links) {
    link.classList.toggle("waiting", waiting.has(Number(link.dataset.to)));
    link.classList.toggle("current", Number(link.dataset.to) === frame.box);
  }
  for (const grad of grads) {
    grad.textContent = sums[grad.dataset.node] ?? "—";
    grad.classList.toggle("current", grad.dataset.node in (frame.grads ?? {}));
  }
  document.body.className = frame.phase;
  document.body.classList.toggle("focused", frame.box !== null);
  document.body.classList.toggle("finished", at === last);
}

function showPanel(frame) {
  for (const id of ["phase", "title", "note"]) byId(id).textContent = frame[id];
  const table = byId("table");
  table.replaceChildren();
  const top = add(table, "tr");
  for (const head of frame.rows.length ? heads[frame.phase] : []) add(top, "th", head);
  for (const row of frame.rows) {
    const line = add(table, "tr");
    for (const [text, remark] of row.map((cell) => cell.split("\n"))) {
      const cell = add(line, "td", text);
      if (remark) add(cell, "small", remark);
    }
  }
}

function go(step) {
  at = Math.max(0, Math.min(last, step));
  showPicture(frames[at]);
  showPanel(frames[at]);
  follow(boxes[frames[at].box]);
  byId("slider").value = at;
  byId("count").textContent = `${at} / ${last}`;
  if (at === last) pause();
}

function pause() {
  clearInterval(timer);
  timer = null;
  byId("play").textContent = "Play";
}

function jump(step) {
  pause();
  go(step);
}

byId("slider").max = last;
byId("slider").oninput = (event) => jump(Number(event.target.value));
byId("back").onclick = () => jump(at - 1);
byId("next").onclick = () => jump(at + 1);
byId("play").onclick = () => {
  if (timer) return pause();
  timer = setInterval(() => go(at + 1), 1200);
  byId("play").textContent = "Pause";
  go(at === last ? 0 : at + 1);
};
document.onkeydown = (event) => {
  const step = { ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: last }[event.key];
  if (step === undefined || event.altKey || event.metaKey) return;
  event.preventDefault(); // or a focused slider would move a second time
  jump(step);
};

// Panning and zooming move the SVG's view box.
const view = svg.viewBox.baseVal;
const whole = svg.getAttribute("viewBox");
const scale = () => svg.getScreenCTM().a;

let begun = false;

function follow(box) {
  if (!box) return;
  // A large graph opens whole, and the first step moves in until its numbers can be read.
  const closer = !begun && scale() < 0.4;
  begun = true;
  if (closer) [view.width, view.height] = [view.width * scale(), view.height * scale()];
  const [seen, stage] = [box.getBoundingClientRect(), svg.getBoundingClientRect()];
  const inside = seen.left >= stage.left && seen.right <= stage.right;
  if (!closer && inside && seen.top >= stage.top && seen.bottom <= stage.bottom) return;
  const { x, y, width, height } = box.getBBox();
  view.x = x + (width - view.width) / 2;
  view.y = y + (height - view.height) / 2;
}

byId("fit").onclick = () => svg.setAttribute("viewBox", whole);
svg.onpointerdown = (event) => svg.setPointerCapture(event.pointerId);
svg.onpointermove = (event) => {
  if (!svg.hasPointerCapture(event.pointerId)) return;
  view.x -= event.movementX / scale();
  view.y -= event.movementY / scale();
};
svg.onwheel = (event) => {
  event.preventDefault();
  const pointer = new DOMPoint(event.clientX, event.clientY);
  const { x, y } = pointer.matrixTransform(svg.getScreenCTM().inverse());
  const shrink = Math.max(Math.exp(event.deltaY / 400), scale() / 8);
  view.x = x + (view.x - x) * shrink;
  view.y = y + (view.y - y) * shrink;
  view.width *= shrink;
  view.height *= shrink;
};

go(0);
