// Draws the report's isosurfaces with a depth buffer on a plain canvas, so it needs no WebGL.
(() => {
  const { surfaces, axes } = JSON.parse(document.getElementById("scene").textContent);
  const canvas = document.querySelector("#viewer canvas");
  const context = canvas.getContext("2d");
  const { width, height } = canvas;
  const zoom = height / 2500;
  const squash = 0.7; // the θ axis against x and y
  let yaw = -0.9;
  let pitch = 0.4;
  let pending = false;

  // Rows of (column, row, depth) on the canvas, in orthographic projection.
  function project(points) {
    const [cy, sy, cp, sp] = [Math.cos(yaw), Math.sin(yaw), Math.cos(pitch), Math.sin(pitch)];
    const out = new Float32Array(points.length);
    for (let i = 0; i < points.length; i += 3) {
      const away = sy * points[i] + cy * points[i + 1];
      const up = squash * points[i + 2];
      out[i] = width / 2 + zoom * (cy * points[i] - sy * points[i + 1]);
      out[i + 1] = height / 2 - zoom * (cp * up + sp * away);
      out[i + 2] = zoom * (cp * away - sp * up);
    }
    return out;
  }

  function fill(pixels, depths, p, a, b, c, colour) {
    const [ux, uy, uz] = [p[b] - p[a], p[b + 1] - p[a + 1], p[b + 2] - p[a + 2]];
    const [vx, vy, vz] = [p[c] - p[a], p[c + 1] - p[a + 1], p[c + 2] - p[a + 2]];
    const area = ux * vy - uy * vx;
    if (!area) return;
    const light = 0.45 + (0.8 * Math.abs(area)) / Math.hypot(uy * vz - uz * vy, uz * vx - ux * vz, area);
    const left = Math.max(0, Math.ceil(p[a] + Math.min(0, ux, vx)));
    const right = Math.min(width - 1, p[a] + Math.max(0, ux, vx));
    const top = Math.max(0, Math.ceil(p[a + 1] + Math.min(0, uy, vy)));
    const bottom = Math.min(height - 1, p[a + 1] + Math.max(0, uy, vy));
    for (let row = top; row <= bottom; row++) {
      for (let column = left; column <= right; column++) {
        const s = ((column - p[a]) * vy - (row - p[a + 1]) * vx) / area;
        const t = ((row - p[a + 1]) * ux - (column - p[a]) * uy) / area;
        const depth = p[a + 2] + s * uz + t * vz;
        const at = row * width + column;
        if (s < 0 || t < 0 || s + t > 1 || depth >= depths[at]) continue;
        depths[at] = depth;
        for (let k = 0; k < 3; k++) pixels[4 * at + k] = light * colour[k];
      }
    }
  }

  function draw() {
    pending = false;
    const image = context.createImageData(width, height);
    const depths = new Float32Array(width * height).fill(Infinity);
    image.data.fill(255);
    for (const { vertices, faces, colour, box } of surfaces) {
      if (!box.checked) continue;
      const points = project(vertices);
      for (let i = 0; i < faces.length; i += 3) {
        fill(image.data, depths, points, 3 * faces[i], 3 * faces[i + 1], 3 * faces[i + 2], colour);
      }
    }
    context.putImageData(image, 0, 0);
    context.font = "14px sans-serif";
    const tips = project([1000, 0, 0, 0, 1000, 0, 0, 0, 1000]);
    axes.forEach((label, i) => {
      context.beginPath();
      context.moveTo(width / 2, height / 2);
      context.lineTo(tips[3 * i], tips[3 * i + 1]);
      context.stroke();
      context.fillText(label, tips[3 * i] + 5, tips[3 * i + 1] - 5);
    });
  }

  function turn(across, down) {
    yaw += across;
    pitch = Math.max(-Math.PI / 2, Math.min(Math.PI / 2, pitch + down));
    if (!pending) setTimeout(draw);
    pending = true;
  }

  for (const surface of surfaces) {
    const label = document.createElement("label");
    surface.box = Object.assign(document.createElement("input"), { type: "checkbox", checked: true });
    surface.box.onchange = draw;
    label.style.color = `rgb(${surface.colour})`;
    label.append(surface.box, surface.label);
    document.getElementById("toggles").append(label);
  }
  let last = null;
  canvas.onpointerdown = (event) => (last = event);
  window.addEventListener("pointerup", () => (last = null));
  window.addEventListener("pointermove", (event) => {
    if (!last) return;
    turn((event.clientX - last.clientX) / 120, (event.clientY - last.clientY) / 120);
    last = event;
  });
  canvas.onkeydown = (event) => {
    const move = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
    if (!move) return;
    event.preventDefault();
    turn(move[0] / 8, move[1] / 8);
  };
  draw();
})();
