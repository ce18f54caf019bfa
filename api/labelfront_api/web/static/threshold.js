// Moves a label's threshold along its curve, shows the effect, and saves it as a new job.

import { call, newKey } from "./api.js";
import { $, onSubmit } from "./dom.js";

const section = $("#threshold");
const form = section.querySelector("form");
const curve = $("#curve svg");
const stops = JSON.parse(section.dataset.stops);
const marker = document.createElementNS(curve.namespaceURI, "circle");
const key = newKey();

function nearest(distance) {
  const distances = stops.map(distance);
  return distances.indexOf(Math.min(...distances));
}

function move(index) {
  const stop = stops[(form.stop.value = index)];
  for (const [name, value] of Object.entries({ cx: stop.x, cy: stop.y, r: 5.5, class: "marker" })) marker.setAttribute(name, value);
  curve.append(marker);
  for (const cell of form.querySelectorAll("[data-figure]")) {
    const value = stop[cell.dataset.figure];
    cell.textContent = "whole" in cell.dataset ? value.toLocaleString("en") : value.toFixed(3);
  }
  form.querySelector("button").disabled = false;
}

function drag(event) {
  if (event.type === "pointerdown") curve.setPointerCapture(event.pointerId);
  else if (!curve.hasPointerCapture(event.pointerId)) return;
  const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(curve.getScreenCTM().inverse());
  move(nearest((stop) => Math.hypot(stop.x - x, stop.y - y)));
}

async function save() {
  const { probability } = stops[form.stop.value];
  const labels = { [JSON.parse(section.dataset.label)]: { probability } };
  const job = await call("POST", form.action, { labels }, { key: `${key} ${probability}` });
  return form.dataset.then.replace("{id}", job.id);
}

form.stop.value = nearest((stop) => Math.abs(stop.recall - section.dataset.recall));
form.stop.addEventListener("input", () => move(form.stop.valueAsNumber));
for (const type of ["pointerdown", "pointermove"]) curve.addEventListener(type, drag);
onSubmit(form, save);
