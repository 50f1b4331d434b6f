/** GLSL. Each shader defines `overlay(p)`: its colour and cover at the frame's pixel p. */

export const VERTEX = `#version 300 es
out vec2 uv;
void main() {
  uv = vec2(gl_VertexID & 1, gl_VertexID >> 1);
  gl_Position = vec4(2.0 * uv.x - 1.0, 1.0 - 2.0 * uv.y, 0.0, 1.0);
}`;

const fragment = (overlay) => `#version 300 es
precision highp float;
uniform sampler2D frame, ramp, other;
uniform highp sampler2DArray field;
uniform vec2 frameSize, fieldSpan, coding;
uniform float strength, stops;
uniform int planes;
in vec2 uv;
out vec4 colour;

float value(vec2 p, int plane) {
  return textureLod(field, vec3(p / fieldSpan, plane), 0.0).r * coding.x + coding.y;
}
vec3 along(float share) {
  return textureLod(ramp, vec2((clamp(share, 0.0, 1.0) * (stops - 1.0) + 0.5) / stops, 0.5), 0.0).rgb;
}
float lightness() {
  return dot(texture(frame, uv).rgb, vec3(0.299, 0.587, 0.114));
}
vec4 glow(float share) {
  return vec4(along(share), smoothstep(0.03, 0.45, share));
}
${overlay}
void main() {
  // The video fades towards a dim blue-grey, so that every colour on top of it means something.
  vec3 video = texture(frame, uv).rgb;
  vec3 backdrop = mix(video, vec3(0.42, 0.46, 0.56) * lightness(), strength);
  vec4 over = overlay(uv * frameSize);
  colour = vec4(mix(backdrop, over.rgb, over.a * strength), 1.0);
}`;

export const FLOW = fragment(`
uniform float fullSpeed;
vec4 overlay(vec2 p) {
  vec2 velocity = vec2(value(p, 0), value(p, 1));
  float speed = min(length(velocity) / fullSpeed, 1.0);
  float turn = fract(atan(velocity.y, velocity.x + 1e-6) / 6.2831853);
  // The thing's own shading shows through, so that one can still tell what it is.
  return vec4(along(turn) * (0.7 + 0.6 * lightness()), speed * (2.0 - speed) * smoothstep(0.03, 0.15, speed));
}`);

export const FEATURES = fragment(`
uniform vec3 axes[64];
vec4 overlay(vec2 p) {
  vec3 sum = vec3(0.0);
  float squares = 1e-12;
  for (int plane = 0; plane < planes; plane++) {
    float v = value(p, plane);
    sum += v * axes[plane];
    squares += v * v;
  }
  return vec4(0.5 + 0.5 * tanh(sum * inversesqrt(squares)), 1.0);
}`);

export const CHANNEL = fragment(`
uniform int channel;
uniform float peak;
vec4 overlay(vec2 p) {
  return vec4(along(0.5 + 0.5 * value(p, channel) / peak), 1.0);
}`);

export const ALIKE = fragment(`
uniform float chosen[64], least;
vec4 overlay(vec2 p) {
  float sum = 0.0, squares = 1e-12;
  for (int plane = 0; plane < planes; plane++) {
    float v = value(p, plane);
    sum += v * chosen[plane];
    squares += v * v;
  }
  return glow((sum * inversesqrt(squares) - least) / (1.0 - least));
}`);

export const HEAT = fragment(`
uniform int first, count;
vec4 overlay(vec2 p) {
  float most = 0.0;
  for (int plane = first; plane < first + count; plane++) most = max(most, value(p, plane));
  return glow(most);
}`);

export const SHORTFALL = fragment(`
vec4 overlay(vec2 p) {
  return glow(1.0 - value(p, 0));
}`);

/** The colour of the strongest channel alone, since a blend would be a colour that the legend lacks. */
export const STRONGEST = fragment(`
uniform vec4 tints[16];
vec4 overlay(vec2 p) {
  vec4 most = vec4(0.0);
  for (int plane = 0; plane < planes; plane++) {
    float share = value(p, plane) * tints[plane].a;
    if (share > most.a) most = vec4(tints[plane].rgb, share);
  }
  return vec4(most.rgb, smoothstep(0.1, 0.5, most.a));
}`);

export const DIFFERENCE = fragment(`
uniform float fullError;
vec4 overlay(vec2 p) {
  vec3 error = abs(texture(frame, uv).rgb - texture(other, uv).rgb);
  return glow((error.r + error.g + error.b) * 85.0 / fullError);
}`);
