import { button, clamp, h } from "../dom";
import type { Front } from "../front";

interface Slider {
  name: string;
  label: string;
  count: number;
  value: number;
  caption: string;
}

const PLAY_MILLISECONDS = 600;

export default ((context) => {
  let name = "";
  let playing = 0;
  let awaited: number | null = null;
  const input = h("input", { type: "range", min: "0", oninput: () => move(0) });
  const [label, caption] = [h("span"), h("span", "wb-caption")];
  const move = (by: number) => {
    awaited = input.valueAsNumber = clamp(input.valueAsNumber + by, 0, Number(input.max));
    context.control(name, awaited);
  };
  const stop = () => {
    clearInterval(playing);
    [playing, play.textContent] = [0, "▶"];
  };
  const play = button("▶", "Play or pause", () => {
    if (playing) return stop();
    if (input.value === input.max) move(-input.valueAsNumber);
    play.textContent = "❚❚";
    playing = setInterval(() => (input.value === input.max ? stop() : move(1)), PLAY_MILLISECONDS);
  });
  const steps = [button("‹", "Back", () => move(-1)), play, button("›", "On", () => move(1))];
  return {
    element: h(
      "div",
      "wb-control wb-slider",
      label,
      h("span", "wb-segments", ...steps),
      input,
      caption,
    ),
    update(slider) {
      name = slider.name;
      label.textContent = input.ariaLabel = slider.label;
      caption.textContent = slider.caption || `${slider.value} of 0–${slider.count - 1}`;
      input.max = String(Math.max(0, slider.count - 1));
      // An answer to an earlier position must not pull the thumb back during a drag.
      if (awaited === null || !input.matches(":focus")) input.valueAsNumber = slider.value;
      if (slider.value === awaited) awaited = null;
    },
    dispose: stop,
  };
}) satisfies Front<Slider>;
