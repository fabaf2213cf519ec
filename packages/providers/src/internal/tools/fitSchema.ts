import { Struct } from "effect"
import { type Fitted, googleSchema, unchanged } from "./googleSchema.ts"
import { schemaFor } from "./schemaByType.ts"
import { type Node, propertiesOf } from "./schemaNode.ts"
import { tidySchema, TooLarge } from "./tidySchema.ts"

/**
 * What a vendor takes. `openai` is for its APIs and those that copy them, `gemini` for `parametersJsonSchema`, and
 * `gemini-openapi` for `parameters`.
 */
export type ToolForm = "openai" | "gemini" | "gemini-openapi"

/** A recursive schema is written out inside itself twice, or if that is too much, not at all. */
const writtenOut = (parameters: Node) => {
  try {
    return tidySchema(parameters, 3)
  } catch (error) {
    if (error instanceof TooLarge) return tidySchema(parameters, 1)
    throw error
  }
}

/** A tool's parameters as a vendor takes them, with a plain object at the root. It throws why that cannot be done. */
export const fitSchema = (parameters: Node, form: ToolForm): Fitted => {
  const { $defs, schema } = form === "openai" ? tidySchema(parameters) : writtenOut(parameters)
  const object = schemaFor(schema, "object")
  if (object === undefined) throw new Error("its parameters do not describe an object")
  const root = {
    type: "object",
    ...Struct.omit(object, ["enum"]),
    properties: propertiesOf(object),
    ...(Object.keys($defs).length > 0 && { $defs })
  }
  return form === "gemini-openapi" ? googleSchema(root) : unchanged(root)
}
