"use strict";

// Whatever a player wrote goes in through `textContent`, and so stays text.
const $ = (id) => document.getElementById(id);
const stored = [...document.querySelectorAll("script[data-group]")];
const tagsOf = (node) => node.dataset.tags.split(" ");
const words = (tags) => tags.join(", ").replaceAll("_", " ");
const inGroup = () => stored.filter((node) => Number(node.dataset.group) === $("group").selectedIndex);
let listed = [];
let episode = null;

function listTags() {
  const tags = [...new Set(inGroup().flatMap(tagsOf))];
  $("tag").replaceChildren(new Option("all", ""), ...tags.map((tag) => new Option(words([tag]), tag)));
  listEpisodes();
}

function listEpisodes() {
  listed = inGroup().filter((node) => !$("tag").value || tagsOf(node).includes($("tag").value));
  $("episode").replaceChildren(...listed.map((node) => new Option(`${node.dataset.name}: ${words(tagsOf(node))}`)));
  openEpisode();
}

function openEpisode() {
  const node = listed[$("episode").selectedIndex];
  $("shown").hidden = !node;
  if (!node) return;
  episode = JSON.parse(node.textContent);
  $("instructions").textContent = episode.instructions;
  $("result").textContent = episode.error ?? words(tagsOf(node));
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
$("tag").onchange = listEpisodes;
$("episode").onchange = openEpisode;
$("step").oninput = () => move(0);
$("back").onclick = () => move(-1);
$("forward").onclick = () => move(1);
document.onkeydown = ({ key, target }) => {
  const by = { ArrowLeft: -1, ArrowRight: 1 }[key];
  if (by && !target.matches("select, input")) move(by);
};
listTags();
