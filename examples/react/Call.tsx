// A call button, its transcript and a message box. The page's server needs `BridgeRoutes.voice`, or `duplex serve --webrtc`.
import { useVoiceCall } from "effect-duplex/react"
import { useState } from "react"

export function Call({ url = "/voice" }) {
  const [draft, setDraft] = useState("")
  const [unsent, setUnsent] = useState<string>()
  const call = useVoiceCall({
    url,
    transport: "webrtc",
    resumable: true,
    onUnsent(text, why) {
      setDraft((typed) => text + typed)
      setUnsent(why)
    }
  })
  const { state } = call
  const isOver = state.status === "idle" || state.status === "closed"

  return (
    <main>
      <button onClick={isOver ? call.start : call.stop}>{isOver ? "Call" : "Hang up"}</button>
      <button onClick={() => call.mute(!call.muted)}>{call.muted ? "Unmute" : "Mute"}</button>
      {state.status === "live" && state.microphone === "lost" && (
        <button onClick={() => void call.setMicrophone()}>Use another microphone</button>
      )}
      <p role="status">{state.status}</p>
      <p role="alert">{unsent ?? call.error ?? (state.status === "closed" && state.message)}</p>
      <meter aria-label="You" value={call.levels.input} max={0.3} />
      <meter aria-label="Agent" value={call.levels.output} max={0.3} />
      <ol>
        {call.transcript.map(
          (message, index) =>
            message.role !== "tool" && (
              <li key={index}>
                {message.role}: {message.text}
              </li>
            )
        )}
      </ol>
      <form
        onSubmit={(event) => {
          event.preventDefault()
          setDraft("")
          setUnsent(undefined)
          call.sendText(draft)
        }}
      >
        <input aria-label="Message" required value={draft} onChange={(event) => setDraft(event.target.value)} />
      </form>
    </main>
  )
}
