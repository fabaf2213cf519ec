import { expect, it } from "@effect/vitest"
import { Arbitrary, Effect, Predicate, Schema, SchemaAST } from "effect"
import { SessionEvent } from "effect-duplex/protocol"
import { Redaction } from "effect-duplex/stores"
import { log, started } from "../support/records.ts"
import { card, hideCards, hideDigits, redacting } from "../support/redaction.ts"

/** The only strings that are stored as they are. `docs/production.md` names them. */
const kept = new Set(
  "id sessionId correlationId causationId callId firstCallId taskId streamId contextId delegationId responseId toolId tokenHash requestId carrierCallId vendorCallId".split(
    " "
  )
)

const members = SessionEvent.members.filter(({ fields }) => !("chunk" in fields))

/** Forms of the secret, so that a string with a pattern gets one too. */
const forms = [`It is ${card}.`, card, `a/x${card}`, `x_${card}`, `+${card}`.slice(0, 16)]

const fits = (ast, value) => Schema.is(Schema.make(ast))(value)

/** `value`, with the secret in every string, key and number that its schema leaves open. */
const plant = (ast, value, turn) => {
  if (value === undefined) return undefined
  if (ast._tag === "Union") {
    const member = ast.types.find((each) => fits(each, value))
    return plant(member, value, turn)
  }
  if (["Literal", "Number", "Boolean", "Null"].includes(ast._tag)) return value
  if (ast._tag === "Arrays") return value.map((item, index) => plant(ast.elements[index] ?? ast.rest[0], item, turn))
  if (ast._tag === "Objects" && ast.propertySignatures.length > 0) {
    const fields = ast.propertySignatures.filter(({ name }) => name in value)
    return Object.fromEntries(
      fields.map(({ name, type }) => [name, kept.has(name) ? `${name}-1` : plant(type, value[name], turn)])
    )
  }
  const form = forms[turn % forms.length]
  const json = {
    [form]: [form, { type: form, required: [form], maximum: Number(card), callId: form }],
    replayOf: `${form}!`
  }
  const planted = [json, form, ...forms, { [form]: form }, { [form]: 1 }].find((each) => fits(ast, each))
  if (planted === undefined) throw new Error(`No form of the secret fits this ${ast._tag}: add one to \`forms\``)
  return planted
}

const samplesOf = (member) =>
  Effect.map(Arbitrary.sampleEffect(Arbitrary.schema(member), { count: 10, seed: 1, size: 4 }), (samples) =>
    samples.map((sample, turn) => ({
      ...plant(SchemaAST.toEncoded(member.ast), sample, turn),
      ...(sample.type === "session.started" && { formatVersion: 1 }),
      ...(sample.type.startsWith("plugin.") && { name: "kept" }),
      sequence: 1
    }))
  )

const idsOf = (value) =>
  Object.entries(value).flatMap(([key, item]) =>
    kept.has(key) && Predicate.isString(item) && item.endsWith("-1")
      ? [item]
      : Predicate.isObject(item)
        ? idsOf(item)
        : []
  )

it.effect.each(members.map((member) => [member.fields.type.literal, member]))(
  "a secret in any string of %s stays out of the store, and the record stays valid",
  ([, member]) =>
    Effect.gen(function* () {
      const samples = yield* samplesOf(member)
      for (const redact of [hideCards, hideDigits, Redaction.text(() => "hidden")]) {
        const { store, stored } = yield* redacting(redact)
        for (const [index, sample] of samples.entries()) {
          const writer = yield* store.create(`s${index}`)
          yield* writer.append([{ ...sample, sessionId: `s${index}`, newField: { [card]: card } }])
          const [record] = yield* stored(`s${index}`)
          expect(JSON.stringify(record)).not.toContain(card.slice(0, 8))
          expect(idsOf(record)).toEqual(expect.arrayContaining(idsOf({ ...sample, sessionId: "" })))
        }
      }
    })
)

it.effect("a plugin's data and failure are redacted, and the names that a resume looks for are not", () =>
  Effect.gen(function* () {
    const name = "order 1234567890"
    const { store, stored } = yield* redacting(Redaction.text(() => "hidden"))
    const writer = yield* store.create("a")
    const recorded = { type: "plugin.recorded", name, data: ["secret"] }
    yield* writer.append(log(started, recorded, { type: "plugin.failed", name, error: "secret", action: "skip" }))
    expect((yield* stored("a")).slice(1)).toMatchObject([
      { name, data: ["hidden"] },
      { name, error: "hidden", action: "skip" }
    ])
  })
)
