import DOMPurify from "dompurify";
import { button, clamp, download, fileNameOf, fill, h, onDrag, onZoom } from "../dom";
import type { Front, Go } from "../front";

interface Svg {
  markup: string;
  title: string;
  go: Record<string, Go>;
  lit: string[];
  name: string | null;
}

/** With no links, pictures or styles, which could reach outside the page or the figure. */
function sanitized(markup: string): SVGSVGElement {
  const fragment = DOMPurify.sanitize(markup.slice(markup.indexOf("<svg")), {
    USE_PROFILES: { svg: true },
    FORBID_TAGS: ["image", "style"],
    FORBID_ATTR: ["href", "xlink:href", "style"],
    RETURN_DOM_FRAGMENT: true,
  });
  return fragment?.querySelector("svg") as SVGSVGElement;
}

async function rasterized(svg: Blob): Promise<Blob> {
  const image = h("img", { src: URL.createObjectURL(svg) });
  await image.decode();
  URL.revokeObjectURL(image.src);
  const scale = Math.min(2, 8000 / Math.max(image.width, image.height));
  const canvas = new OffscreenCanvas(image.width * scale, image.height * scale);
  canvas.getContext("2d")?.drawImage(image, 0, 0, canvas.width, canvas.height);
  return canvas.convertToBlob();
}

export default ((context) => {
  let shown: Svg;
  let svg: SVGSVGElement;
  let naturalWidth = 1;
  const title = h("span", "wb-title");
  const port = h("div", { className: "wb-svg", tabIndex: 0 });
  const zoom = (factor: number, x = port.clientWidth / 2, y = port.clientHeight / 2) => {
    const width = clamp(svg.clientWidth * factor, 80, naturalWidth * 6);
    const grown = width / svg.clientWidth;
    const [left, top] = [(port.scrollLeft + x) * grown - x, (port.scrollTop + y) * grown - y];
    Object.assign(svg.style, { width: `${width}px`, maxWidth: "none" });
    port.scrollTo(left, top);
  };
  const height = () => parseFloat(getComputedStyle(port).maxHeight) - 20;
  const fit = () => zoom(Math.min(port.clientWidth / svg.clientWidth, height() / svg.clientHeight));
  const save = async (suffix: string) => {
    const markup = new XMLSerializer().serializeToString(sanitized(shown.markup));
    const file = new Blob([markup], { type: "image/svg+xml" });
    download(fileNameOf(shown.title, suffix), suffix === "svg" ? file : await rasterized(file));
  };
  const follow = (target: EventTarget | null) => {
    const id = (target as Element).closest<SVGElement>(".wb-clickable")?.dataset.id;
    if (!id) return;
    if (shown.name) context.control(shown.name, shown.go[id].line);
    context.go(shown.go[id]);
  };
  onDrag(
    port,
    (dx, dy) => port.scrollBy(-dx, -dy),
    (event) => follow(event.target),
  );
  port.onkeydown = (event) => void (event.key === "Enter" && follow(event.target));
  onZoom(port, (factor, { clientX, clientY }) => {
    const { left, top } = port.getBoundingClientRect();
    zoom(factor, clientX - left, clientY - top);
  });
  const tools = h(
    "span",
    "wb-tools",
    button("−", "Zoom out", () => zoom(1 / 1.4)),
    button("+", "Zoom in (Ctrl and the wheel)", () => zoom(1.4)),
    button("Fit", "Show it all", fit),
    button("SVG", "Save as SVG", () => save("svg")),
    button("PNG", "Save as PNG", () => save("png")),
  );
  return {
    element: h("figure", "wb-figure", h("figcaption", {}, title, tools), port),
    update(next) {
      if (next.markup !== shown?.markup) {
        svg = sanitized(next.markup);
        naturalWidth = svg.width.baseVal.value;
        // It shrinks to fit, but not past where its text can be read.
        const width = `clamp(${naturalWidth * 0.6}px, 100%, ${naturalWidth}px)`;
        Object.assign(svg.style, { width, height: "auto" });
        fill(port, svg);
      }
      shown = next;
      title.textContent = next.title;
      for (const part of svg.querySelectorAll<SVGElement>("[id]")) {
        part.dataset.id = part.id;
        part.classList.toggle("wb-clickable", part.id in next.go);
        part.classList.toggle("wb-chosen", next.lit.includes(part.id));
        if (part.id in next.go) part.tabIndex = 0;
      }
      const chosen = svg.querySelector(".wb-chosen")?.getBoundingClientRect();
      const { left, top, width, height } = port.getBoundingClientRect();
      if (chosen)
        port.scrollBy(chosen.x - left - (width - chosen.width) / 2, chosen.y - top - height / 3);
    },
  };
}) satisfies Front<Svg>;
