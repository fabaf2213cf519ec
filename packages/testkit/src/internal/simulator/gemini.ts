import { Result } from "effect"
import { parseJson } from "#common/json"
import { makeGeminiCall } from "./geminiCall.ts"
import { setupProblem } from "./geminiModels.ts"
import { normalized, Request, type Setup } from "./geminiRequests.ts"
import { declarationsOf } from "./geminiTools.ts"
import { readerOf } from "./rules.ts"
import { refusedConfiguration, type Vendor } from "./vendor.ts"

const read = readerOf(Request, "error")

/** A server for the Gemini Live protocol. It answers in binary frames, and its only error is a close. */
export const geminiVendor: Vendor = (backstage) => {
  let call: ReturnType<typeof makeGeminiCall> | undefined

  const start = (setup: Setup): string | void => {
    const problem = setupProblem(setup, backstage.url)
    if (problem !== undefined) return problem
    const handle = setup.sessionResumption?.handle
    const resumed = backstage.conversations.get(handle ?? "")
    if (handle && resumed === undefined) return void backstage.close(1008, "The session was not found.")
    const actor = resumed?.actor ?? backstage.actorFor(declarationsOf(setup.tools).map(({ name }) => name))
    if (backstage.refuses(actor)) return refusedConfiguration[1]
    call = makeGeminiCall(backstage, setup, actor)
    backstage.send({ setupComplete: {} }, true)
    backstage.limit(600_000, () => backstage.close(1011, "The deadline has passed."))
    backstage.limit(600_000, (leftMs) => backstage.send({ goAway: { timeLeft: `${leftMs / 1000}s` } }, true), 60_000)
  }

  /** Gives the reason for a refusal. */
  const handle = (request: Request): string | void => {
    if (request.setup === undefined) return call === undefined ? "The first message must be the setup." : call(request)
    return call === undefined ? start(request.setup) : "The setup can be sent only once."
  }

  return (text) => {
    const frame = Result.getOrUndefined(parseJson(text))
    const request = read(normalized(frame))
    const input = Result.getOrUndefined(request)?.realtimeInput
    if (frame !== undefined && (input?.audio ?? input?.mediaChunks) === undefined) backstage.received(frame)
    const refusal = Result.isSuccess(request) ? handle(request.success) : request.failure[1]
    if (!refusal) return
    backstage.refused("1007", refusal)
    backstage.close(1007, refusal)
  }
}
