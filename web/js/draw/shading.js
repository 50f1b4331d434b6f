/** One WebGL2 context that lays a field over its frame, for every canvas on the page. */

import { bytesOf, HEAT } from "./palette.js";
import { VERTEX } from "./shaders.js";

const UNITS = { frame: 0, ramp: 1, other: 2, field: 3 };

export class Shading {
  #gl = null;
  #programs;
  #uploaded;

  /** Returns a canvas of the frame's size. It holds the result until the next call. */
  render(source, { frame, field, other, ramp = HEAT, ...uniforms }) {
    const gl = this.#context();
    const { width, height } = frame;
    if (gl.canvas.width !== width || gl.canvas.height !== height) Object.assign(gl.canvas, { width, height });
    gl.viewport(0, 0, width, height);

    const image = [gl.TEXTURE_2D, 0, gl.RGBA, gl.RGBA, gl.UNSIGNED_BYTE];
    this.#upload("frame", frame, () => gl.texImage2D(...image, frame.bitmap));
    this.#upload("other", other, () => gl.texImage2D(...image, other.bitmap));
    this.#upload("ramp", ramp, () => {
      const stops = new Uint8ClampedArray(ramp.flatMap((stop) => [...bytesOf(stop), 255]));
      gl.texImage2D(...image, new ImageData(stops, ramp.length));
    });
    this.#upload("field", field, () => {
      const size = [field.width, field.rows, field.planes];
      gl.texImage3D(gl.TEXTURE_2D_ARRAY, 0, gl.R8, ...size, 0, gl.RED, gl.UNSIGNED_BYTE, field.codes);
    });

    const layout = field && {
      planes: field.planes,
      fieldSpan: [field.width * field.cell, field.rows * field.cell],
      coding: [255 * field.step, -field.zero * field.step],
    };
    this.#use(source, { ...uniforms, ...layout, ...UNITS, frameSize: [width, height], stops: ramp.length });
    gl.drawArrays(gl.TRIANGLE_STRIP, 0, 4);
    return gl.canvas;
  }

  /** A browser may take a context away at any time, as when a laptop wakes; then make another. */
  #context() {
    if (this.#gl && !this.#gl.isContextLost()) return this.#gl;
    const gl = new OffscreenCanvas(1, 1).getContext("webgl2", { alpha: false, antialias: false, depth: false });
    if (!gl) throw new Error("Overlays need WebGL2, which is missing or switched off in this browser.");
    gl.pixelStorei(gl.UNPACK_ALIGNMENT, 1);
    for (const [name, unit] of Object.entries(UNITS)) {
      const target = name === "field" ? gl.TEXTURE_2D_ARRAY : gl.TEXTURE_2D;
      gl.activeTexture(gl.TEXTURE0 + unit);
      gl.bindTexture(target, gl.createTexture());
      gl.texParameteri(target, gl.TEXTURE_MIN_FILTER, gl.LINEAR);
      gl.texParameteri(target, gl.TEXTURE_WRAP_S, gl.CLAMP_TO_EDGE);
      gl.texParameteri(target, gl.TEXTURE_WRAP_T, gl.CLAMP_TO_EDGE);
    }
    this.#programs = new Map();
    this.#uploaded = {};
    this.#gl = gl;
    return gl;
  }

  #upload(name, content, send) {
    if (!content || this.#uploaded[name] === content) return;
    this.#gl.activeTexture(this.#gl.TEXTURE0 + UNITS[name]);
    send();
    this.#uploaded[name] = content;
  }

  #use(source, values) {
    if (!this.#programs.has(source)) this.#programs.set(source, link(this.#gl, source));
    const { program, setters } = this.#programs.get(source);
    this.#gl.useProgram(program);
    for (const [name, set] of setters) set([values[name]].flat(2));
  }
}

function link(gl, source) {
  const program = gl.createProgram();
  for (const [type, text] of [
    [gl.VERTEX_SHADER, VERTEX],
    [gl.FRAGMENT_SHADER, source],
  ]) {
    const shader = gl.createShader(type);
    gl.shaderSource(shader, text);
    gl.compileShader(shader);
    gl.attachShader(program, shader);
  }
  gl.linkProgram(program);
  if (!gl.getProgramParameter(program, gl.LINK_STATUS)) {
    throw new Error(`This browser could not build an overlay: ${gl.getProgramInfoLog(program)}`);
  }
  const floats = { [gl.FLOAT]: "1fv", [gl.FLOAT_VEC2]: "2fv", [gl.FLOAT_VEC3]: "3fv", [gl.FLOAT_VEC4]: "4fv" };
  const setters = Array.from({ length: gl.getProgramParameter(program, gl.ACTIVE_UNIFORMS) }, (_, index) => {
    const { name, type } = gl.getActiveUniform(program, index);
    const place = gl.getUniformLocation(program, name);
    return [name.replace("[0]", ""), (value) => gl[`uniform${floats[type] ?? "1iv"}`](place, value)];
  });
  return { program, setters };
}
