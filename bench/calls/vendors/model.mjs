import { setTimeout as sleep } from "node:timers/promises"
import { answer, toolCall } from "../script.mjs"
import { formats } from "../speech.mjs"

/** The model's part in the script, on one connection. A subclass puts it in a vendor's protocol. */
export class Model {
  input = formats.pcm24
  output = formats.pcm24
  turns = 0
  toolCalls = 0
  toolResults = 0
  #isAnswerOwed = false

  constructor(ws, call) {
    this.ws = ws
    this.call = call
  }

  open() {
    this.ws.on("message", (data) => this.receive(JSON.parse(data)))
  }

  hear(base64) {
    this.call.up.arrive(Buffer.byteLength(base64, "base64") / this.input.bytesPerMs)
  }

  speechEnded() {
    this.transcribe()
    this.#isAnswerOwed = true
    if (++this.turns % toolCall.everyTurns !== 0) return this.respond()
    this.toolCalls++
    this.callTool()
  }

  /** Only a question gets speech, and a greeting none, so that every subject has the same audio to carry. */
  respond() {
    if (!this.#isAnswerOwed) return this.sayNothing()
    this.#isAnswerOwed = false
    void this.#speak(this.startAnswer())
  }

  async #speak({ finish, sendPiece }) {
    for (const [index, { base64 }] of this.call.answers.get(this.output).entries()) {
      await sleep(index === 0 ? answer.afterMs : answer.pieceMs / answer.speed)
      this.call.down.send(answer.pieceMs)
      sendPiece(base64)
    }
    finish()
  }
}
