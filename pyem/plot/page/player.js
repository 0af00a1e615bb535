// Draws the runs that pyem computed. pyem/plot/scenes.py says what a run holds.
const $ = id => document.getElementById(id);
const DASHES = ["", "9 5", "2 5"];
let run, frame = 0, timer = null, glide = 0, views = [];
let probeOf = savedProbe;  // The live page asks Python instead.

function add(parent, tag, attributes = {}, text = "") {
  const node = document.createElementNS(parent.namespaceURI, tag);
  set(node, attributes).textContent = text;
  return parent.appendChild(node);
}

function set(node, attributes) {
  for (const name in attributes) node.setAttribute(name, attributes[name]);
  return node;
}

// In formulas and headers, _j is a subscript.
function write(parent, text) {
  text.split(/_(.)/).forEach((part, i) => add(parent, i % 2 ? "sub" : "span", {}, part));
}

function table(parent, caption, header, rows) {
  const node = add(parent, "table");
  if (caption) add(node, "caption", {}, caption);
  const top = add(node, "tr");
  for (const name of header) write(add(top, "th"), name);
  rows.forEach((cells, j) => {
    const row = add(node, "tr", run.palette[j] ? {style: `--colour: ${run.palette[j]}`} : {});
    for (const cell of cells) add(row, "td", {}, cell);
  });
}

// Round values from low to high, as [share of the way, label], as many as `room(label)` allows.
function ticks(low, high, room, finest = 0) {
  for (let power = Math.floor(Math.log10(high - low)) - 2; ; power++) {
    for (const step of [1, 2, 5].map(m => m * 10 ** power).filter(step => step >= finest)) {
      const first = Math.ceil(low / step), count = Math.floor(high / step) - first + 1;
      const values = Array.from({length: count}, (_, i) => +((first + i) * step).toPrecision(15));
      if (values.every(value => step / (high - low) >= room(`${value}`)))
        return values.map(value => [(value - low) / (high - low), `${value}`]);
    }
  }
}

// Draws axes. Returns the maps between the unit square and pixels.
function axes(svg, {names, low, high, equal, whole}, title) {
  svg.replaceChildren();
  const em = parseFloat(getComputedStyle(svg).fontSize), box = svg.getBoundingClientRect();
  const wide = text => .64 * em * text.length, above = em * (title ? 1.8 : .7);
  const tall = Math.max(box.height - above - 2.9 * em, 1);
  const up = ticks(low[1], high[1], () => Math.min(2.6 * em / tall, Math.max(.2, 1.1 * em / tall)));
  const gutter = 2 * em + Math.max(0, ...up.map(tick => wide(tick[1])));
  const room = Math.max(box.width - gutter - .7 * em, 1), aspect = (high[0] - low[0]) / (high[1] - low[1]);
  const w = equal ? Math.min(room, tall * aspect) : room, h = equal ? w / aspect : tall;
  const left = gutter + (room - w) / 2, top = above + (tall - h) / 2;
  const map = (x, y) => [left + x * w, top + (1 - y) * h];
  const label = (x, y, text, anchor, more) => add(svg, "text", {x, y, "text-anchor": anchor, ...more}, text);
  const cut = (text, length) => wide(text) > length ? text.slice(0, length / wide("x") - 1) + "…" : text;
  let marks = `M${left},${top}v${h}h${w}`;
  for (const [at, text] of ticks(low[0], high[0], text => (wide(text) + 1.5 * em) / w, whole)) {
    const x = map(at, 0)[0];
    marks += `M${x},${top + h}v4`;
    if (x + wide(text) / 2 <= box.width) label(x, top + h + 1.3 * em, text, "middle");
  }
  for (const [at, text] of up) {
    marks += `M${left},${map(0, at)[1]}h-4`;
    label(left - .5 * em, map(0, at)[1] + .35 * em, text, "end");
  }
  add(svg, "path", {d: marks, fill: "none", stroke: "var(--rule)"});
  label(left + w / 2, top + h + 2.6 * em, cut(names[0], w), "middle");
  label(-top - h / 2, left - gutter + em, cut(names[1], 1.2 * box.height), "middle", {transform: "rotate(-90)"});
  const heading = label(left + w, top - .5 * em, title ?? "", "end", {class: "title"});
  const back = event => {
    const {x, y} = svg.getBoundingClientRect();
    return [(event.clientX - x - left) / w, 1 - (event.clientY - y - top) / h];
  };
  return {svg, map, back, em, heading, area: {x: left, y: top, width: w, height: h}};
}

function buildStage(track, t) {
  const svg = $("stages").children[t], view = axes(svg, run, track.label), {em, map} = view;
  add(add(svg, "clipPath", {id: `inside${t}`}), "rect", view.area);
  const inside = {"clip-path": `url(#inside${t})`}, size = Math.min(.25 * em, view.area.height / 110);
  view.region = add(svg, "path", {...inside, fill: "#0072b2", "fill-opacity": .13, "fill-rule": "evenodd", stroke: "var(--ink)", "stroke-width": 2});
  const cloud = add(svg, "g", {id: t ? "others" : "points", class: "dots", opacity: .85});
  view.dots = run.points.map((point, i) => {
    const [cx, cy] = map(...point);
    return add(cloud, "circle", {cx, cy, r: size * (run.radii?.[i] ?? 1)});
  });
  const models = add(svg, "g", {id: t ? "theirs" : "gaussians", ...inside, fill: "none", "stroke-linejoin": "round"});
  const shapes = run.palette.map((stroke, j) => add(models, "polyline", {
    class: "shape", stroke, fill: run.faint ? "none" : stroke, "fill-opacity": .1,
    "stroke-width": (run.faint ? .08 : .22) * em, "stroke-dasharray": DASHES[Math.floor(j / 12) % 3]}));
  view.parts = run.palette.map((stroke, j) => ({
    shape: shapes[j],
    trail: [add(models, "polyline", {stroke: "var(--paper)", "stroke-width": .34 * em}),
            add(models, "polyline", {class: "trail", stroke, "stroke-width": .16 * em})],
    mean: add(add(models, "g"), "circle", {fill: stroke, stroke: "var(--paper)", "stroke-width": 1.5, r: .72 * em}).parentNode,
    width: add(models, "g"),
  }));
  view.parts.forEach(({mean, width}, j) => {
    add(mean, "text", {class: "number"}, j);
    if (t || !run.state) return;
    add(width, "rect", {x: -.35 * em, y: -.35 * em, width: .7 * em, height: .7 * em, fill: "var(--paper)", stroke: run.palette[j], "stroke-width": 2});
    for (const [part, node] of Object.entries({mean, width}))
      add(node, "circle", {class: "handle", r: Math.max(em, 18), "data-part": part, "data-j": j});
  });
  return {...view, track};
}

function drawCurve() {
  const {model} = run.frames[frame], all = run.tracks.flatMap(track => track.values), last = Math.max(...run.tracks.map(track => track.values.length - 1), 1);
  const least = all.length ? Math.min(...all) : 0, most = Math.max(least, ...all), span = Math.max(most - least, 1e-9 * Math.abs(most), 1e-3), unbounded = run.ending.unbounded;
  const low = [0, least - .05 * span], high = [last + !!unbounded, most + (unbounded ? .6 : .05) * span];
  const svg = $("curve"), {map, em, heading} = axes(svg, {names: run.curve, low, high, whole: 1}, " ");
  set(heading, {id: "value"}).textContent = run.tracks.map(track => at(track.values, model)?.toFixed(run.decimals)).join("  |  ");
  run.tracks.forEach(({values}, t) => {
    const path = values.map((v, i) => map(i / high[0], (v - low[1]) / (high[1] - low[1])));
    const line = {fill: "none", stroke: ["#0072b2", "#d55e00"][t], "stroke-dasharray": DASHES[t]};
    add(svg, "polyline", {...line, points: path.join(" "), opacity: .25, "stroke-width": 2});
    if (unbounded && !t) {
      const [x, y] = map(1, 1);
      add(svg, "polyline", {...line, points: `${path.at(-1)} ${x},${y}`, stroke: "var(--alarm)", "stroke-dasharray": "4 3", "stroke-width": 2});
      add(svg, "text", {x, y: path.at(-1)[1] + em, class: "parted", "text-anchor": "end"}, "to ∞");
    }
    const [cx, cy] = at(path, model) ?? [-9, -9];
    add(svg, "polyline", {...line, points: path.slice(0, model + 1).join(" "), "stroke-width": .22 * em});
    add(svg, "circle", {cx, cy, fill: line.stroke, r: .35 * em});
  });
}

function build() {
  if (!run) return;
  const stages = $("stages");
  while (stages.children.length > run.tracks.length) stages.lastChild.remove();
  while (stages.children.length < run.tracks.length)
    set(stages.appendChild(document.createElementNS($("curve").namespaceURI, "svg")),
        {id: stages.children.length > 1 ? "second" : "stage", role: "img", "aria-label": "The points and the model"});
  for (const id of ["meaning", "formula", "code"]) $(id).replaceChildren();
  for (const [step, {meaning, formulas}] of Object.entries(run.steps)) {
    add($("meaning"), "p", {"data-step": step}, meaning);
    const block = add($("formula"), "div", {"data-step": step});
    for (const line of formulas) write(add(block, "div"), line);
  }
  for (const [line, steps] of run.code) add($("code"), "div", {"data-step": steps}, line);
  $("file").textContent = run.file;
  $("about").textContent = run.about;
  $("slider").max = run.frames.length - 1;
  views = run.tracks.map(buildStage);
  show(frame);
}

const at = (list, i) => list[Math.min(i, list.length - 1)];
const parted = index => run.parting && index >= run.parting.frame;

// An outline [a, b, c, d, e, f] takes the unit shape's (x, y) to (ax + cy + e, bx + dy + f).
function drawGaussians(view, outlines, done) {
  const place = ([a, b, c, d, e, f], [x, y]) => view.map(a * x + c * y + e, b * x + d * y + f);
  const centre = outline => place(outline, [0, run.flat ? 1 : 0]);
  outlines.forEach((outline, j) => {
    const {shape, trail, mean, width} = view.parts[j];
    set(shape, {points: run.shape.map(point => place(outline, point)).join(" ")});
    const path = [...view.track.outlines.slice(0, done).map(past => past[j]), outline].map(centre);
    for (const line of trail) set(line, {points: path.join(" ")});
    set(mean, {transform: `translate(${path.at(-1)})`});
    // The handle for the width takes the first place on the outline that is in view.
    const {x, y, width: w, height: h} = view.area, places = run.flat ? [[1, .607], [-1, .607]] : run.shape;
    const seen = places.map(point => place(outline, point)).find(([px, py]) => px > x + 9 && px < x + w - 9 && py > y + 9 && py < y + h - 9);
    const [mx, my] = path.at(-1), hidden = seen && Math.hypot(seen[0] - mx, seen[1] - my) < 1.3 * view.em;
    set(width, {transform: `translate(${hidden ? [mx + 1.3 * view.em, my] : seen ?? [-99, -99]})`});
  });
  view.shown = outlines;
}

function tell(index) {
  const {heading, step, model} = run.frames[index], end = index === run.frames.length - 1;
  $("heading").textContent = heading;
  $("status").textContent = [parted(index) && run.parting.text, end && run.ending.text].filter(Boolean).join("\n");
  for (const node of document.querySelectorAll("[data-step]")) node.classList.toggle("now", node.dataset.step.split(" ").includes(step));
  $("code").scrollTop = $("code").querySelector(".now").offsetTop;
  $("numbers").replaceChildren();
  for (const track of run.tracks) table($("numbers"), track.label, run.header, at(track.numbers, model));
  const focused = document.activeElement;
  $("back").disabled = index === 0;
  $("step").disabled = end;
  if (focused.disabled) $("play").focus({preventScroll: true});  // A disabled button would swallow the keys.
}

function show(wanted) {
  const onward = wanted === frame + 1;
  frame = $("slider").value = Math.max(0, Math.min(wanted, run.frames.length - 1));
  const {step, model, colours} = run.frames[frame];
  tell(frame);
  $("probe").hidden = true;
  drawCurve();
  views.forEach(({track, dots, region, map, heading}, t) => {
    const shades = colours === null ? "" : at(track.colours, colours) ?? "";
    dots.forEach((dot, i) => dot.style.fill = "#" + (shades.substr(3 * i, 3) || "999"));
    const rings = track.regions?.[model] ?? [];
    set(region, {d: rings.map(ring => `M${ring.map(point => map(...point)).join("L")}Z`).join("")});
    if (t) heading.classList.toggle("parted", !!parted(frame));
  });

  const froms = views.map(view => view.shown), began = performance.now();
  const smooth = onward && step === "M" && froms[0] && !matchMedia("(prefers-reduced-motion)").matches;
  cancelAnimationFrame(glide);
  (function move() {
    const t = smooth ? Math.min((performance.now() - began) / 450, 1) : 1, eased = t * t * (3 - 2 * t);
    views.forEach((view, v) => {
      const to = at(view.track.outlines, model), from = t < 1 ? froms[v] : to;
      drawGaussians(view, to.map((o, j) => o.map((value, i) => from[j][i] + (value - from[j][i]) * eased)), model);
    });
    if (t < 1) glide = requestAnimationFrame(move);
  })();
}

function play(on) {
  clearInterval(timer);
  const more = () => frame < run.frames.length - 1;
  timer = on ? setInterval(() => more() ? show(frame + 1) : play(false), 700) : null;
  $("play").textContent = on ? "Pause" : "Play";
  if (on) show(more() ? frame + 1 : 0);
}

function start(next) {
  play(false);
  [run, frame] = [next, 0];
  build();
}

// A probe is the logarithms of each p(x|j), of p(x), and of each P(j|x).
function savedProbe(i, model) {
  if (!run.probes) return null;
  run.decoded ??= new Float32Array(Uint8Array.from(atob(run.probes), c => c.charCodeAt(0)).buffer);
  const size = 2 * run.palette.length + 1, first = (model * run.points.length + i) * size;
  return [...run.decoded.slice(first, first + size)];
}

function fromLog(ln) {
  const power = Math.floor(ln / Math.LN10);
  return ln < -1e6 ? "0" : Math.abs(power + 1) < 4 ? Math.exp(ln).toPrecision(3) : `${Math.exp(ln - power * Math.LN10).toFixed(2)}e${power}`;
}

function pointAt(event) {
  const {back, area} = views[0], [x, y] = back(event);
  const gaps = run.points.map(([px, py]) => Math.hypot((px - x) * area.width, (py - y) * area.height));
  const least = Math.min(...gaps);
  return least < (event.pointerType === "touch" ? 14 : 9) ? gaps.indexOf(least) : -1;
}

let pointed = -1;
async function point(event) {
  const i = event && event.target.closest("#stage") ? pointAt(event) : -1, box = $("probe");
  if (i === pointed && !box.hidden) return;
  views[0]?.dots[pointed]?.removeAttribute("stroke");
  pointed = i;
  const logs = i < 0 ? null : await probeOf(i, Math.min(run.frames[frame].model, run.tracks[0].outlines.length - 1));
  if (i !== pointed) return;
  box.hidden = !logs;
  if (!logs) return;
  const k = run.palette.length;
  set(views[0].dots[i], {stroke: "var(--ink)", "stroke-width": 2});
  box.replaceChildren();
  table(box, `p(x) = ${fromLog(logs[k])}`, ["j", "p(x|j)", "P(j|x)"], run.palette.map((_, j) => [j, fromLog(logs[j]), fromLog(logs[k + 1 + j])]));
  box.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - box.offsetWidth))}px`;
  box.style.top = `${Math.max(0, Math.min(event.clientY + 14, innerHeight - box.offsetHeight))}px`;
}

const go = to => { play(false); show(to); };
$("play").onclick = () => play(!timer);
$("back").onclick = () => go(frame - 1);
$("step").onclick = () => go(frame + 1);
$("slider").oninput = () => go(+$("slider").value);
$("stages").addEventListener("pointermove", event => event.buttons || point(event));
$("stages").addEventListener("pointerdown", event => event.pointerType === "touch" && point(event));
$("stages").addEventListener("pointerleave", event => event.pointerType === "touch" || point(null));
addEventListener("keydown", event => {
  const steps = {ArrowRight: frame + 1, PageDown: frame + 1, ArrowLeft: frame - 1, PageUp: frame - 1};
  const to = (event.target.matches("select") ? steps : {...steps, Home: 0, End: Infinity})[event.key];
  if (event.altKey || event.ctrlKey || event.metaKey) return;
  if (to !== undefined) go(to);
  else if (event.key === " " && !event.target.matches("button, select")) play(!timer);
  else return;
  event.preventDefault();
});
// A notebook may give the page its size after it has loaded, and with no event.
new ResizeObserver(build).observe(document.documentElement);
addEventListener("resize", build);

if (DATA.runs) {
  for (const {title} of DATA.runs) add($("run"), "option", {}, title);
  $("run").onchange = () => start(DATA.runs[$("run").selectedIndex]);
  $("run").onchange();
  // On Back, a browser may restore the controls and not the picture.
  addEventListener("pageshow", () => setTimeout(() => {
    $("run").selectedIndex = DATA.runs.indexOf(run);
    $("slider").value = frame;
  }));
}
