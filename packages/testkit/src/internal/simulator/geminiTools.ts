/**
 * The tools that a Gemini Live server accepts.
 */
import { Schema } from "effect"
import { OneOf, optionals, Settings, Strings } from "./rules.ts"

const { Boolean, Finite, Json, JsonObject, Literals, String, Struct, Union } = Schema

const types = "TYPE_UNSPECIFIED STRING NUMBER INTEGER BOOLEAN ARRAY OBJECT NULL"
/** A 64-bit number, which may be written as text. */
export const Count = Union([Schema.Natural, String.check(Schema.isPattern(/^\d+$/))])
const Inner = Schema.suspend((): Schema.Decoder<unknown> => GoogleSchema)

/** Google's own form of a schema. It lacks much of JSON Schema, such as references and `additionalProperties`. */
const GoogleSchema = Settings({
  type: OneOf(`${types} ${types.toLowerCase()}`),
  title: String,
  description: String,
  format: String,
  pattern: String,
  nullable: Boolean,
  enum: Strings,
  default: Json,
  example: Json,
  minimum: Finite,
  maximum: Finite,
  minLength: Count,
  maxLength: Count,
  minItems: Count,
  maxItems: Count,
  minProperties: Count,
  maxProperties: Count,
  required: Strings,
  propertyOrdering: Strings,
  items: Inner,
  anyOf: Schema.Array(Inner),
  properties: Schema.Record(String, Inner)
})

const notAnObject = "the schema is not of type object"

const Parameters = GoogleSchema.check(
  Schema.makeFilter(({ properties = {}, type }) => {
    if (type?.toUpperCase() !== "OBJECT") return notAnObject
    const odd = Object.keys(properties).find((name) => !/^[A-Za-z_]\w{0,63}$/.test(name))
    return odd === undefined || `${odd} is not a valid name for a parameter`
  })
)

const Declaration = Struct({
  name: String.check(
    Schema.makeFilter((name) => /^[A-Za-z_][\w.:-]{0,127}$/.test(name) || `${name} is not a valid name`)
  ),
  ...optionals({
    description: String,
    behavior: Literals(["UNSPECIFIED", "BLOCKING", "NON_BLOCKING"]),
    parameters: Parameters,
    parametersJsonSchema: JsonObject.check(Schema.makeFilter((schema) => schema.type === "object" || notAnObject)),
    response: GoogleSchema,
    responseJsonSchema: Json
  })
}).check(
  Schema.makeFilter(
    (given) => given.parameters === undefined || given.parametersJsonSchema === undefined || "it has two schemas"
  )
)

export const Tools = Schema.Array(
  Settings({
    functionDeclarations: Schema.NonEmptyArray(Declaration).check(Schema.isMaxLength(512)),
    googleSearch: JsonObject,
    googleSearchRetrieval: JsonObject,
    googleMaps: JsonObject,
    urlContext: JsonObject,
    codeExecution: JsonObject,
    computerUse: JsonObject,
    fileSearch: JsonObject,
    retrieval: JsonObject,
    enterpriseWebSearch: JsonObject,
    exaAiSearch: JsonObject,
    parallelAiSearch: JsonObject,
    mcpServers: Schema.Array(JsonObject)
  })
)

export const declarationsOf = (tools: typeof Tools.Type = []) =>
  tools.flatMap((tool) => tool.functionDeclarations ?? [])
