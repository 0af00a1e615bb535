// What `pyem play` adds to the player. A run's `state` is all that Python needs to make it again.
const STOPPED = "The server has stopped. You can still step through this run. To change it, start pyem play again.";
let busy = false, waiting = null, latest = 0, gesture = null, stopped = false, chosen = DATA.first;

async function ask(what, body) {
  let response;
  try {
    response = await fetch(`/${what}${location.search}`, {method: "POST", body: JSON.stringify(body)});
  } catch {}
  if (stopped !== (stopped = !response || response.status === 403)) {
    $("trouble").textContent = stopped ? STOPPED : "";
    syncTools();
  }
  if (stopped) return null;
  const answer = await response.json();
  if (!response.ok) $("trouble").textContent = answer.error;
  return response.ok ? answer : null;
}

// A few iterations come at once, and the rest when the hand is still. `wish` makes the request
// from the run as it then is, and only the newest waiting wish is sent.
async function change(wish) {
  waiting = wish;
  latest++;
  if (busy) return;
  for (busy = true; waiting;) {
    const request = waiting();
    waiting = null;
    const next = await ask("run", {...request, brief: true});
    if (next) {
      $("trouble").textContent = "";
      chosen = request.scene ?? (request.paint || request.clear ? "" : chosen);
      start(next);
    }
    syncTools();
  }
  busy = false;
  if (!gesture) complete();
}

async function complete() {
  const mine = latest, whole = run?.state && await ask("run", {state: run.state});
  if (!whole || mine !== latest) return;
  run = whole;
  build();
}

function syncTools() {
  $("run").value = chosen;
  $("k").value = run?.state?.k ?? 1;
  $("type").value = run?.state?.type ?? "spherical";
  for (const control of $("tools").elements) control.disabled = stopped || (!run?.state && !["run", "save"].includes(control.id));
  $("type").disabled ||= DATA.student;
}

// The state, starting from the Gaussians on the screen.
const fromHere = () => ({...run.state, start: at(run.parameters, run.frames[frame].model) ?? null});
const inData = event => views[0].back(event).map((share, a) => run.low[a] + Math.min(Math.max(share, 0), 1) * (run.high[a] - run.low[a]));

function paint(event) {
  const {last} = gesture, fresh = painted;
  if (last && Math.hypot(event.clientX - last.clientX, event.clientY - last.clientY) < 7) return;
  gesture.last = event;
  const spray = () => last ? 36 * (Math.random() - Math.random()) : 0;  // A stroke is a cloud, not a line.
  fresh.push(inData({clientX: event.clientX + spray(), clientY: event.clientY + spray()}));
  change(() => ({state: fromHere(), paint: fresh.splice(0)}));
}
const painted = [];

$("stages").addEventListener("pointerdown", event => {
  const inside = views[0]?.back(event).every(share => share >= 0 && share <= 1);
  if (event.button || stopped || !run.state || !inside || !event.target.closest("#stage")) return;
  // Handles overlap, so take the nearest. A finger on a point asks about it.
  const gap = handle => { const box = handle.getBoundingClientRect(); return Math.hypot(box.x + box.width / 2 - event.clientX, box.y + box.height / 2 - event.clientY); };
  const handle = event.target.matches(".handle") && [...document.querySelectorAll(".handle")].reduce((a, b) => gap(b) < gap(a) ? b : a);
  gesture = handle ? {...handle.dataset, state: fromHere()} : {};
  $("stage").setPointerCapture(event.pointerId);
  if (event.pointerType === "touch" && pointAt(event) >= 0) gesture.last = event;
  else if (!handle) paint(event);
});
$("stages").addEventListener("pointermove", event => {
  if (!gesture) return;
  if (!gesture.part) return paint(event);
  const {state, part, j} = gesture, to = inData(event);
  change(() => ({state, drag: {part, j: +j, to}}));
});
for (const name of ["pointerup", "pointercancel"]) addEventListener(name, () => {
  if (gesture && !busy) complete();
  gesture = null;
});

$("run").onchange = ({target: {value}}) => change(() => ({scene: value}));
$("k").onchange = ({target: {value}}) => change(() => ({state: {...run.state, k: +value, start: null, fixed: [], about: ""}}));
$("type").onchange = ({target: {value}}) => change(() => ({state: {...run.state, type: value, start: null, fixed: [], about: ""}}));
$("restart").onclick = () => change(() => ({state: {...run.state, seed: run.state.seed + 1, start: null}}));
$("clear").onclick = () => change(() => ({state: {...run.state, points: [], start: null, about: ""}, clear: true}));
$("tools").onclick = ({target, detail}) => { if (detail && target.matches("button")) target.blur(); };  // So that Space plays.
$("save").onclick = async () => {
  const saved = await ask("save", run.state ? {state: run.state} : {scene: chosen});
  if (!saved) return;
  const href = URL.createObjectURL(new Blob([saved.page], {type: "text/html"}));
  set(document.createElement("a"), {href, download: "em-run.html"}).click();
};
probeOf = (i, model) => run.parameters?.length ? ask("probe", {state: {...run.state, points: [run.state.points[i]], start: at(run.parameters, model)}}) : null;

for (const [label, options] of Object.entries(DATA.menu)) {
  const group = add($("run"), "optgroup", {label});
  for (const name of options) add(group, "option", {value: name}, name);
}
add($("run"), "option", {value: "", hidden: ""}, "Your own points");
for (let k = 1; k <= DATA.most; k++) add($("k"), "option", {value: k}, `k = ${k}`);
for (const name of DATA.types) add($("type"), "option", {}, name);
document.body.classList.add("live");
change(() => ({scene: chosen}));
addEventListener("pageshow", () => setTimeout(syncTools));
setInterval(() => ask("ping", {}), 2000);
