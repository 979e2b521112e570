"use strict";

const collator = new Intl.Collator("en", { numeric: true });

function sortByColumn(heading) {
  const table = heading.closest("table");
  const body = table.tBodies[0];
  const direction = heading.ariaSort === "ascending" ? -1 : 1;
  const getKey = (row) => {
    const cell = row.cells[heading.cellIndex];
    return "value" in cell.dataset ? parseFloat(cell.dataset.value) : cell.textContent;
  };
  const compareKeys = (a, b) => {
    if (typeof a === "string" || typeof b === "string") return direction * collator.compare(a, b);
    // A missing number sorts last in either direction.
    return isNaN(a) || isNaN(b) ? isNaN(a) - isNaN(b) : direction * (a - b);
  };
  body.append(...[...body.rows].sort((a, b) => compareKeys(getKey(a), getKey(b))));
  for (const other of table.tHead.rows[0].cells) other.ariaSort = null;
  heading.ariaSort = direction > 0 ? "ascending" : "descending";
}

function expandTarget(hash) {
  for (let element = document.getElementById(hash.slice(1)); element; element = element.parentElement) {
    if (element.tagName === "DETAILS") element.open = true;
  }
}

// Case, thousands separators and hyphens before a letter are ignored: "B-spline" matches "bspline".
function splitWords(text) {
  const normalised = text.toLowerCase().replaceAll("−", "-").replace(/-(?=\p{L})|,(?=\d{3}\b)|[+%]/gu, "");
  return normalised.split(/[\s:,;()]+/).filter(Boolean);
}

// Every term must occur in the row. An integer must match in full, and a decimal number from its start.
function filterRows(input) {
  const matchers = splitWords(input.value).map((term) => (word) => {
    if (isNaN(term)) return word.includes(term);
    return term.includes(".") ? word.startsWith(term) : word === term;
  });
  const rows = [...input.closest("figure").querySelector("tbody").rows];
  for (const row of rows) {
    const words = [...row.cells].flatMap((cell) => [...cell.childNodes].flatMap((node) => splitWords(node.textContent)));
    row.hidden = !matchers.every((matches) => words.some(matches));
  }
  const visibleCount = rows.filter((row) => !row.hidden).length;
  input.previousElementSibling.value = matchers.length ? `${visibleCount} of ${rows.length} rows match “${input.value}”` : "";
}

// Highlight the line whose point or legend entry is closest to the pointer. A click pins it until the next click.
function enableHighlighting(chart) {
  const tooltip = chart.querySelector("output");
  const findElement = (role, line) => chart.querySelector(`[id$=".${role}-${line}"]`);
  const lines = JSON.parse(chart.dataset.tooltips).map((texts, line) => ({
    elements: ["line", "points", "name", "key"].map((role) => findElement(role, line)),
    name: findElement("name", line),
    points: [...findElement("points", line).querySelectorAll("use")].map((marker, index) => ({ marker, text: texts[index] })),
  }));
  let pinnedLine = null;

  function findNearest(event) {
    const getDistance = (element) => {
      const box = element.getBoundingClientRect();
      const dx = Math.max(box.left - event.clientX, event.clientX - box.right, 0);
      return Math.hypot(dx, box.top + box.height / 2 - event.clientY);
    };
    const targets = [
      ...lines.map((line) => ({ line, distance: 2 * getDistance(line.name) })),
      ...(pinnedLine ? [pinnedLine] : lines).flatMap((line) =>
        line.points.map((point) => ({ line, point, distance: getDistance(point.marker) })),
      ),
    ];
    return targets.filter((target) => target.distance < 30).sort((a, b) => a.distance - b.distance)[0];
  }

  function highlightTarget(target) {
    const activeLine = pinnedLine ?? target?.line;
    for (const line of lines) {
      for (const element of line.elements) element.classList.toggle("faded", Boolean(activeLine) && line !== activeLine);
    }
    tooltip.value = target?.point?.text ?? "";
    if (!target?.point) return;
    const [box, frame] = [target.point.marker, chart].map((element) => element.getBoundingClientRect());
    const left = box.left - frame.left - tooltip.offsetWidth / 2;
    tooltip.style.left = `${Math.max(0, Math.min(left, frame.width - tooltip.offsetWidth))}px`;
    tooltip.style.top = `${box.top - frame.top - tooltip.offsetHeight - 6}px`;
  }

  chart.addEventListener("pointermove", (event) => highlightTarget(findNearest(event)));
  chart.addEventListener("mouseleave", () => highlightTarget());
  chart.addEventListener("click", (event) => {
    const target = findNearest(event);
    pinnedLine = target && (target.point || target.line !== pinnedLine) ? target.line : null;
    highlightTarget(target?.point ? target : undefined);
  });
}

document.querySelectorAll(".chart").forEach(enableHighlighting);
// Reuse the image as the SVG download, so that it is embedded only once.
for (const link of document.querySelectorAll("[data-image]")) {
  link.href = link.closest("figure").querySelector("img").src;
}

document.addEventListener("click", (event) => {
  const heading = event.target.closest(".sortable thead th");
  if (heading?.querySelector("[role=button]")) sortByColumn(heading);
  const hash = event.target.closest("a")?.hash;
  if (hash) {
    expandTarget(hash);
    history.replaceState({ scrollY }, "");
  }
  if (event.target.closest("[popover] a")) event.target.closest("[popover]").hidePopover();
});
document.addEventListener("keydown", (event) => {
  if (!event.target.matches("[role=button]") || ![" ", "Enter"].includes(event.key)) return;
  event.preventDefault();
  event.target.click();
});
document.addEventListener("input", (event) => filterRows(event.target));

// On Back, Chromium can scroll to the URL's fragment instead of the position that the reader left.
addEventListener("popstate", ({ state }) => {
  if (!state) return;
  history.replaceState(null, "");
  requestAnimationFrame(() => scrollTo(0, state.scrollY));
});
expandTarget(location.hash);

addEventListener("beforeprint", () => {
  const collapsed = document.querySelectorAll("details:not([open])");
  collapsed.forEach((element) => (element.open = true));
  addEventListener("afterprint", () => collapsed.forEach((element) => (element.open = false)), { once: true });
});
