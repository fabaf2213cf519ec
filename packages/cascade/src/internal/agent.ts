/**
 * The agent's side of the conversation: what it is told, and when it answers. It gives one reply at a time.
 */
import { Effect, type Fiber, FiberSet, Latch } from "effect"
import type { ConnectOptions, ProviderCommand } from "effect-duplex"
import type { MessagePart, ProviderError } from "effect-duplex/protocol"
import { Prompt } from "effect/ai"
import { Pcm } from "#audio/core"
import { parseStatusNote } from "#harness/tools/statusNote"
import { answerText, framed } from "#providers/wire"
import { answer, type Answerer } from "./answering/answer.ts"
import { Reply } from "./answering/reply.ts"
import { outputFormat } from "./answering/voice.ts"
import { History } from "./history.ts"

type Command<Type> = Extract<ProviderCommand, { type: Type }>

interface Answering {
  readonly reply: Reply
  readonly guidance: string | undefined
  fiber?: Fiber.Fiber<void>
}

const spokenStyle =
  "Your words are spoken aloud on a call. Use short, plain sentences, with no Markdown, emoji or URLs."
/** The results of calls that were made together are answered together, unless one takes this much longer. */
const resultsWaitMs = 3000
/** A model that has called tools this many times in a row, with nothing new from the caller, is made to speak. */
const roundsBeforeSpeaking = 16
const maxAddedInstructions = 64

const imagesOf = (parts: ReadonlyArray<MessagePart>) =>
  parts.flatMap((part) =>
    part.type === "image" ? Prompt.filePart({ mediaType: part.mediaType, data: part.data, fileName: part.name }) : []
  )

export const makeAgent = Effect.fnUntraced(function* (
  answerer: Answerer,
  call: ConnectOptions,
  onFailure: (error: ProviderError) => void
) {
  const { emit, settings, voice } = answerer
  const fork = yield* FiberSet.makeRuntime()
  const history = new History(call.history, settings.maxHistoryBytes)
  const callerIsQuiet = Latch.makeUnsafe(true)
  let configuration: Pick<ConnectOptions, "instructions" | "tools"> = call
  let addedInstructions: ReadonlyArray<string> = []
  /** The answer that is due and has not been started. */
  let wanted: { readonly guidance: string | undefined } | undefined
  let current: Answering | undefined
  let awaitingResults: Fiber.Fiber<void> | undefined
  let [replies, toolRounds, utterances] = [0, 0, 0]

  const settleWords = ({ streamId, text }: Reply) =>
    text !== "" && emit({ type: "transcript", role: "assistant", text, streamId })

  /**
   * Ends a reply. `gaveWay` means that it was dropped for the next one, and not that the model chose to say nothing.
   */
  const finish = (reply: Reply, error?: ProviderError, gaveWay = false) => {
    if (current?.reply !== reply) return
    current = undefined
    reply.isOver = true
    toolRounds = reply.calls.length > 0 ? toolRounds + 1 : 0
    settleWords(reply)
    if (error !== undefined) onFailure(error)
    emit({ type: "response.state", state: "idle", ...(gaveWay && { queued: true }) })
    answerResults(reply)
  }

  const startIfDue = () => {
    if (wanted === undefined || current !== undefined || utterances > 0) return
    const { guidance } = wanted
    wanted = undefined
    awaitingResults?.interruptUnsafe()
    awaitingResults = undefined
    const instructions = [configuration.instructions, ...addedInstructions, voice && spokenStyle].filter(Boolean)
    const prompt = history.prompt(instructions.join("\n\n"), guidance)
    const reply = new Reply(`reply-${call.connection}-${++replies}`)
    history.add(reply)
    const started: Answering = { reply, guidance }
    current = started
    const request = { prompt, tools: configuration.tools, mayCallTools: toolRounds < roundsBeforeSpeaking }
    emit({ type: "response.state", state: "active" })
    // A command has to be taken before any of its answer comes.
    started.fiber = fork(
      Effect.andThen(Effect.yieldNow, answer(answerer, reply, request, callerIsQuiet.await)).pipe(
        Effect.match({ onSuccess: () => finish(reply), onFailure: (error) => finish(reply, error) }),
        Effect.map(startIfDue)
      )
    )
  }

  const ask = (guidance?: string) => {
    wanted = { guidance: guidance ?? wanted?.guidance }
    startIfDue()
  }

  const answerResults = ({ calls, isOver }: Reply) => {
    const answered = calls.filter((each) => each.answer !== undefined)
    if (!isOver || answered.every((each) => each.noReply === true)) return
    if (answered.length === calls.length) return ask()
    awaitingResults ??= fork(Effect.delay(Effect.sync(ask), resultsWaitMs))
  }

  /** Stops the model and the voice. */
  const stop = (gaveWay = false) => {
    const stopped = current
    if (stopped === undefined) return
    finish(stopped.reply, undefined, gaveWay)
    stopped.fiber?.interruptUnsafe()
  }

  /** The caller has more to say. A reply that has not begun is dropped, and the next one answers both. */
  const reconsider = () => {
    if (current?.reply.isEmpty !== true) return
    wanted = { guidance: wanted?.guidance ?? current.guidance }
    stop(true)
  }

  const note = (text: string) => history.add({ role: "system", text })

  const onCaller = (text: string, images: ReadonlyArray<Prompt.FilePart> = []) => {
    reconsider()
    toolRounds = 0
    history.add({ role: "user", text, images })
    ask()
  }

  const onResult = ({ answer: result, callId, name, noReply = false }: Command<"tool_result">) => {
    const found = history.findCall(callId)
    if (found?.isLatest === true) {
      Object.assign(found.call, { answer: result, noReply })
      if (!noReply) reconsider()
      return noReply && awaitingResults === undefined ? undefined : answerResults(found.reply)
    }
    // The conversation has moved on, so the result comes as news.
    const text = `The tool ${name} has answered: ${answerText(result)}`
    note(framed({ kind: noReply ? "background" : "say", text }))
    if (!noReply) ask()
  }

  const onContext = (context: Command<"context">) => {
    const status = context.kind === "background" ? parseStatusNote(context.text) : undefined
    if (status !== undefined) {
      const found = history.findCall(status.callId)
      if (found !== undefined) found.call.status = status.status
    } else if (context.kind === "instructions") {
      addedInstructions = [...addedInstructions, context.text].slice(-maxAddedInstructions)
    } else note(framed(context))
    emit({ type: "context.delivery", contextId: context.contextId, status: "acknowledged" })
    if (context.kind === "say") ask()
  }

  return {
    ask,
    onCaller,
    stop: () => stop(),
    reconsider,
    /** The call closes. A reply that is under way does not end, so that it is still owed if the call is resumed. */
    breakOff(this: void) {
      if (current !== undefined) settleWords(current.reply)
      current = wanted = undefined
    },
    /** Whether speech from the caller would be speech over the agent. */
    isSpeaking: () =>
      voice?.isPlaying() === true || (voice !== undefined && current !== undefined && current.reply.text !== ""),

    /** No reply starts or becomes audible until the function that this returns is called. */
    waitForCaller() {
      utterances++
      callerIsQuiet.closeUnsafe()
      return () => {
        if (--utterances > 0) return
        callerIsQuiet.openUnsafe()
        startIfDue()
      }
    },

    take(command: ProviderCommand): void {
      switch (command.type) {
        case "message":
          return onCaller(command.text, settings.images ? imagesOf(command.parts) : [])
        case "turn":
          if (command.again === true) stop()
          return ask(command.guidance)
        case "tool_result":
          return onResult(command)
        case "context":
          return onContext(command)
        case "configure":
          // A handoff's instructions already include any that were added during the call.
          addedInstructions = []
          return void (configuration = command)
        case "interrupt":
          return stop()
        case "truncate":
          if (current?.reply.streamId === command.streamId) stop()
          voice?.stopped()
          return history.findReply(command.streamId)?.cut(Pcm.durationMs(command.heardThroughSample * 2, outputFormat))
      }
    }
  }
})

export type Agent = Effect.Success<ReturnType<typeof makeAgent>>
