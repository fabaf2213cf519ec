/**
 * How Gemini's models differ. One that has none of these names takes every setting, and its calls block.
 */
import type { Setup } from "./geminiRequests.ts"
import { declarationsOf } from "./geminiTools.ts"

export const traitsOf = ({ model }: Setup) => {
  const name = model.slice(model.lastIndexOf("/") + 1)
  return {
    is3: name.startsWith("gemini-3"),
    is38: name.startsWith("gemini-3.8"),
    thinksAtLength: name.includes("extended-thinking")
  }
}

/** Whether the model waits for this tool's result. */
export const blocks = (setup: Setup, tool: string): boolean => {
  const { is38, thinksAtLength } = traitsOf(setup)
  const behavior = declarationsOf(setup.tools).find(({ name }) => name === tool)?.behavior ?? "UNSPECIFIED"
  return behavior === "UNSPECIFIED" ? !is38 && !thinksAtLength : behavior === "BLOCKING"
}

/** Why the model, or the version of the API that `url` names, does not take this setup. */
export const setupProblem = (setup: Setup, url: string): string | undefined => {
  const { is3, is38, thinksAtLength } = traitsOf(setup)
  const level = setup.generationConfig?.thinkingConfig?.thinkingLevel ?? "THINKING_LEVEL_UNSPECIFIED"
  const hasLevel = level !== "THINKING_LEVEL_UNSPECIFIED"
  if (thinksAtLength && !hasLevel) return "This model needs a thinkingLevel."
  if (is38 && !thinksAtLength && hasLevel) return "This model takes no thinkingLevel."
  if (thinksAtLength && declarationsOf(setup.tools).some(({ behavior }) => behavior === "BLOCKING")) {
    return "This model has no BLOCKING calls."
  }
  if (is3 && setup.generationConfig?.enableAffectiveDialog === true) return "This model has no enableAffectiveDialog."
  return setup.proactivity !== undefined && /generativelanguage\.v1(beta)?\./.test(url)
    ? "Only v1alpha has proactivity."
    : undefined
}
