/** The screen's name for each input that the API may refuse. Forms take their labels from here. */

export const NAMES = Object.freeze({
  learning_rate: "Learning rate",
  lambda_a: "Weight of A",
  lambda_e: "Weight of E",
  lambda_r: "Weight of R",
  transport: "Interaction travels with",
  ignore: "Regions to ignore",
  source: "Address",
  name: "Name",
  label: "Name",
  user: "User",
  password: "Password",
  token: "Token",
});

const sentence = (text) => text.replace(/^\p{Ll}+(?= )/u, (word) => word[0].toUpperCase() + word.slice(1));

/** The API names a zone by its place in the list, which the screen does not show. */
const unnumbered = (text) => text.replace(/^\d+\.name: /, `“${NAMES.name}” `).replace(/^\d+: /, "");

/** A refusal as the user should read it. `answer` is the API's error, or null if something else answered. */
export function refusalText(answer, status) {
  if (answer?.problem && answer.field in NAMES) return `“${NAMES[answer.field]}” ${answer.problem}.`;
  if (answer?.detail) return sentence(unnumbered(answer.detail)).replace(/(?<![.?!])$/, ".");
  if (status === 413) return "A proxy in front of ownflow refused so large a file. Raise its limit on uploads.";
  return `The server could not do that (status ${status}). Try again, and if it still fails look at its log.`;
}
