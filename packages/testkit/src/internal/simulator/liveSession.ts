/**
 * The settings of an OpenAI Live session, and how an update changes them.
 */
import { Predicate, Result } from "effect"
import type { Session, Update } from "./liveRequests.ts"
import { parametersProblem } from "./openAiRules.ts"
import type { Refusal } from "./vendor.ts"

/** The function tools of the session's backend. */
export const functionsOf = ({ delegation }: Session) =>
  (delegation?.type === "responses" ? (delegation.responses.tools ?? []) : []).flatMap(({ name, parameters, type }) =>
    type === "function" && Predicate.isString(name) ? [{ name, parameters }] : []
  )

/** What the backend has against its settings. The vendor says so only after it has taken them. */
export const backendRefusal = (session: Session): Refusal | undefined => {
  for (const { name, parameters } of functionsOf(session)) {
    const problem = Predicate.isObject(parameters) ? parametersProblem(parameters) : undefined
    if (problem !== undefined) return ["responses_validation_failed", `Invalid function ${name}: ${problem}`]
  }
  return undefined
}

const immutable = (field: string) =>
  Result.fail<Refusal>(["immutable_field_update", `${field} cannot change during a session.`, field])

/** What an update leaves out stays as it was. */
export const updated = (session: Session, update: Update): Result.Result<Session, Refusal> => {
  const { delegation: wanted, triggers = session.triggers, ...rest } = update
  const [field] = Object.keys(rest)
  if (field !== undefined) return immutable(`session.${field}`)
  const current = session.delegation ?? { type: "client" }
  if (wanted === undefined) return Result.succeed({ ...session, triggers })
  if ((wanted?.type ?? "client") !== current.type) return immutable("session.delegation.type")
  const acknowledgement_delay_ms = wanted?.acknowledgement_delay_ms ?? current.acknowledgement_delay_ms
  const changes = wanted?.type === "responses" ? wanted.responses : undefined
  const backend = current.type === "responses" && {
    responses: { ...current.responses, ...changes, model: changes?.model ?? current.responses.model }
  }
  return Result.succeed({ ...session, triggers, delegation: { ...current, ...backend, acknowledgement_delay_ms } })
}
