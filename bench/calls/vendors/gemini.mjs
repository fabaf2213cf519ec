import { answer, question, toolCall, usage } from "../script.mjs"
import { formats } from "../speech.mjs"
import { Model } from "./model.mjs"

const usageMetadata = {
  promptTokenCount: usage.inputTokens,
  responseTokenCount: usage.outputTokens,
  totalTokenCount: usage.inputTokens + usage.outputTokens
}

/** Gemini Live. It has no G.711, so a phone call is resampled both ways, and a browser's on the way in. */
export class Gemini extends Model {
  static provider = "gemini-live"
  static keyName = "GEMINI_API_KEY"
  input = formats.pcm16
  #isResumable = false

  receive({ clientContent, realtimeInput, setup, toolResponse }) {
    if (realtimeInput?.audio) this.hear(realtimeInput.audio.data)
    else if (clientContent?.turnComplete) this.respond()
    else if (toolResponse) {
      this.toolResults += toolResponse.functionResponses.length
      this.respond()
    } else if (setup) {
      this.#isResumable = setup.sessionResumption !== undefined
      this.#send({ setupComplete: {} })
      this.call.onReady(this)
    }
  }

  speechStarted() {
    this.#send({ voiceActivity: { type: "ACTIVITY_START" } })
  }

  transcribe() {
    this.#send({ voiceActivity: { type: "ACTIVITY_END" } })
    for (const word of question.words) this.#send({ serverContent: { inputTranscription: { text: `${word} ` } } })
  }

  callTool() {
    const call = { id: `call_${this.toolCalls}`, name: toolCall.name, args: toolCall.arguments }
    this.#send({ toolCall: { functionCalls: [call] } })
  }

  sayNothing() {
    this.#completeTurn()
  }

  startAnswer() {
    const playedAt = performance.now() + answer.afterMs + answer.lengthMs
    const mimeType = `audio/pcm;rate=${this.output.rate}`
    return {
      sendPiece: (data) => {
        this.#send({ serverContent: { outputTranscription: { text: answer.word } } })
        this.#send({ serverContent: { modelTurn: { parts: [{ inlineData: { mimeType, data } }] } } })
      },
      finish: () => {
        this.#send({ serverContent: { generationComplete: true } })
        // The vendor keeps a turn open for as long as its speech takes to play.
        setTimeout(() => this.#completeTurn(), playedAt - performance.now())
      }
    }
  }

  /** Its JSON comes in binary frames. */
  #send(frame) {
    this.ws.send(JSON.stringify(frame), { binary: true })
  }

  #completeTurn() {
    this.#send({ serverContent: { turnComplete: true }, usageMetadata })
    if (this.#isResumable) this.#send({ sessionResumptionUpdate: { newHandle: `turn_${this.turns}`, resumable: true } })
  }
}
