// A team's drawing, with the agents that are at work highlighted.

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Team } from "../types";

/** At this scale a label is 11 pixels high. A larger drawing scrolls. */
const MIN_INITIAL_SCALE = 0.8;
const ZOOM_FACTOR = 1.25;
const SCALE_RANGE = [0.05, 4];

type DrawingProps = { team: Team; visitedPaths?: string[][]; activePaths?: string[][] };

function getNodePath(node: Element): string[] {
  const parent = node.parentElement?.closest("g[data-name]");
  return [...(parent ? getNodePath(parent) : []), node.getAttribute("data-name") ?? ""];
}

export function Drawing({ team, visitedPaths = [], activePaths = [] }: DrawingProps) {
  const viewport = useRef<HTMLDivElement>(null);
  const [scale, setScale] = useState(1);
  const findImage = () => viewport.current?.querySelector("svg");
  const computeFitScale = () => {
    const [size, element] = [findImage()?.viewBox.baseVal, viewport.current];
    return size && element ? Math.min(1, element.clientWidth / size.width, element.clientHeight / size.height) : 1;
  };
  /** Keeps the centre of the view where it is. */
  const applyScale = (requested: number) => {
    const [image, element] = [findImage(), viewport.current];
    if (!image || !element) return;
    const newScale = Math.min(SCALE_RANGE[1], Math.max(SCALE_RANGE[0], requested));
    const centerX = (element.scrollLeft + element.clientWidth / 2) / element.scrollWidth;
    const centerY = (element.scrollTop + element.clientHeight / 2) / element.scrollHeight;
    image.setAttribute("width", `${image.viewBox.baseVal.width * newScale}`);
    image.setAttribute("height", `${image.viewBox.baseVal.height * newScale}`);
    element.scrollTo(
      centerX * element.scrollWidth - element.clientWidth / 2,
      centerY * element.scrollHeight - element.clientHeight / 2,
    );
    setScale(newScale);
  };
  useLayoutEffect(() => {
    // The server escapes every name. Its inline styles would violate the content security policy.
    const markup = team.drawing.replace(/<style>.*?<\/style>/s, "").replace(/ style="[^"]*"/, "");
    const image = new DOMParser().parseFromString(markup, "image/svg+xml").documentElement;
    image.setAttribute("role", "img");
    image.setAttribute("aria-label", `A drawing of ${team.name}`);
    viewport.current?.replaceChildren(image);
    applyScale(Math.max(MIN_INITIAL_SCALE, computeFitScale()));
    viewport.current?.scrollTo((viewport.current.scrollWidth - viewport.current.clientWidth) / 2, 0);
  }, [team.name, team.drawing]);
  useLayoutEffect(() => {
    // A path begins with the team's own name, unless the team is one agent.
    const [visited, active] = [visitedPaths, activePaths].map(
      (paths) => new Set(paths.map((path) => JSON.stringify(team.pattern === "agent" ? path : path.slice(1)))),
    );
    for (const node of viewport.current?.querySelectorAll("g[data-name]") ?? []) {
      const key = JSON.stringify(getNodePath(node));
      node.classList.toggle("visited", visited.has(key));
      node.classList.toggle("active", active.has(key));
    }
  });
  const onWheel = (event: WheelEvent) => {
    if (!event.ctrlKey) return;
    event.preventDefault();
    applyScale(scale * ZOOM_FACTOR ** (-event.deltaY / 100));
  };
  const onPointerMove = ({ buttons, pointerType, movementX, movementY }: PointerEvent) => {
    if (buttons === 1 && pointerType === "mouse") viewport.current?.scrollBy(-movementX, -movementY);
  };
  return (
    <div class="drawing">
      <div ref={viewport} class="viewport" onWheel={onWheel} onPointerMove={onPointerMove} />
      <div class="zoom">
        <button type="button" aria-label="Zoom out" onClick={() => applyScale(scale / ZOOM_FACTOR)}>
          −
        </button>
        <button type="button" aria-label="Zoom in" onClick={() => applyScale(scale * ZOOM_FACTOR)}>
          +
        </button>
        <button type="button" onClick={() => applyScale(computeFitScale())}>
          Fit
        </button>
      </div>
    </div>
  );
}
