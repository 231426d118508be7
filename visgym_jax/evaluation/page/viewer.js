"use strict";

// Whatever a player wrote goes in through `textContent`, and so stays text.
const $ = (id) => document.getElementById(id);
const words = (tags) => tags.join(", ").replaceAll("_", " ");
const PER_PAGE = 200;
const PER_PART = Number($("viewer").dataset.perPart);
const arrived = new Map();
let index = []; // For each episode of the chosen group: its number, name and tags.
let listed = [];
let episode = null;
let latest = 0; // Counts the choices made, so that a part which comes late cannot replace a newer one.

// A part is in this page, or in a script beside it which calls `provide`.
window.provide = (name, text) => arrived.set(name, text);

async function load(name) {
  const choice = ++latest;
  let text = $(`part-${name}`)?.textContent;
  if (text === undefined) {
    const src = `${$("viewer").dataset.folder}/${name}.js`;
    const node = Object.assign(document.createElement("script"), { src });
    await new Promise((done) => document.head.append(Object.assign(node, { onload: done, onerror: done })));
    node.remove();
    text = arrived.get(name);
  }
  if (choice !== latest) return null;
  arrived.clear();
  $("problem").textContent = text ? "" : `The episodes are in the folder ${$("viewer").dataset.folder}. Keep it beside this page.`;
  return text ? JSON.parse(text) : null;
}

async function listTags() {
  index = [];
  $("tag").replaceChildren();
  listEpisodes();
  const rows = await load(`${$("group").selectedIndex}-index`);
  if (!rows) return;
  index = rows.map(([name, ...tags], number) => ({ number, name, tags }));
  const tags = [...new Set(index.flatMap((each) => each.tags))];
  $("tag").replaceChildren(new Option("all", ""), ...tags.map((tag) => new Option(words([tag]), tag)));
  listEpisodes();
}

function listEpisodes(wanted = 1) {
  const matching = index.filter((each) => !$("tag").value || each.tags.includes($("tag").value));
  const pages = Math.max(1, Math.ceil(matching.length / PER_PAGE));
  const page = Math.min(Math.max(Math.floor(wanted) || 1, 1), pages);
  Object.assign($("page"), { max: pages, value: page });
  $("last-page").textContent = pages;
  $("pages").hidden = pages === 1;
  listed = matching.slice((page - 1) * PER_PAGE, page * PER_PAGE);
  $("episode").replaceChildren(...listed.map((each) => new Option(`${each.name}: ${words(each.tags)}`)));
  openEpisode();
}

async function openEpisode() {
  const chosen = listed[$("episode").selectedIndex];
  if (!chosen) $("shown").hidden = true;
  const part = chosen && (await load(`${$("group").selectedIndex}-${Math.floor(chosen.number / PER_PART)}`));
  if (!part) return;
  episode = part[chosen.number % PER_PART];
  $("shown").hidden = false;
  $("instructions").textContent = episode.instructions;
  $("result").textContent = episode.error ?? [words(chosen.tags), episode.refusal].filter(Boolean).join(". ");
  $("goal").replaceChildren(viewOf(episode.goal_view));
  $("step").max = episode.exchanges.length;
  show(0);
}

function viewOf(index) {
  const content = episode.views[index];
  if (content === undefined) return "";
  return episode.protocol.view === "picture"
    ? Object.assign(document.createElement("img"), { src: content, alt: "What the player saw" })
    : Object.assign(document.createElement("pre"), { textContent: content });
}

// Each step has the view that the player saw, and its reply to that. The last has the view at the end.
function show(wanted) {
  const { exchanges } = episode;
  const step = Math.min(Math.max(wanted, 0), exchanges.length);
  const exchange = exchanges[step];
  const distances = [episode.distance, ...exchanges.map((each) => each.distance)];
  $("step").value = step;
  $("position").textContent = exchange ? `Step ${step + 1} of ${exchanges.length}` : "The end";
  $("view").replaceChildren(viewOf(exchanges[step - 1]?.view ?? 0));
  $("reasoning").textContent = exchange?.reasoning ?? "";
  $("reasoning").hidden = $("reasoning").previousElementSibling.hidden = !exchange?.reasoning;
  $("reply").textContent = exchange?.reply ?? "";
  $("action").textContent = exchange ? (exchange.action ?? "None was found.") : "";
  $("feedback").textContent = exchange ? exchange.feedback + (episode.protocol.feedback ? "" : " (Not shown.)") : "";
  $("distance").textContent = distances.slice(step, step + 2).map((value) => Number(value.toPrecision(3))).join(" → ");

  const highest = Math.max(...distances) || 1;
  const points = distances.map((value, at) => [(300 * at) / (exchanges.length || 1), 60 - (60 * value) / highest]);
  $("chart").querySelector("polyline").setAttribute("points", points.join(" "));
  ["cx", "cy"].forEach((name, axis) => $("chart").querySelector("circle").setAttribute(name, points[step][axis]));
}

const move = (by) => episode && show($("step").valueAsNumber + by);
$("group").onchange = listTags;
$("tag").onchange = () => listEpisodes();
$("page").onchange = () => listEpisodes($("page").valueAsNumber);
$("episode").onchange = openEpisode;
$("step").oninput = () => move(0);
$("back").onclick = () => move(-1);
$("forward").onclick = () => move(1);
document.onkeydown = ({ key, target }) => {
  const by = { ArrowLeft: -1, ArrowRight: 1 }[key];
  if (by && !target.matches("select, input")) move(by);
};
listTags();
