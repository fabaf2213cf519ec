export interface Problem {
  readonly reason: "microphone_denied" | "microphone_unavailable"
  readonly message: string
}

const problemOf = (error: unknown): Problem => {
  const name = error instanceof Object && "name" in error ? error.name : undefined
  if (name === "NotAllowedError") {
    return {
      reason: "microphone_denied",
      message: "The microphone is blocked. Allow it in this site's settings, and try again."
    }
  }
  const message =
    name === "OverconstrainedError"
      ? "That microphone is not there. Choose another."
      : "No microphone can be used. The page needs one, and HTTPS or localhost."
  return { reason: "microphone_unavailable", message }
}

const stop = (stream: MediaStream | undefined) => stream?.getTracks().forEach((track) => track.stop())

const defaults = { echoCancellation: true, noiseSuppression: true, autoGainControl: true, channelCount: 1 }

/** The one microphone that a call has open. `onChange` gets nothing when it is unplugged or revoked. */
export const makeMicrophone = (onChange: (stream: MediaStream | undefined) => void) => {
  let stream: MediaStream | undefined
  let isMuted = false
  let isReleased = false
  let latest = Promise.resolve<Problem | undefined>(undefined)

  const applyMute = () => stream?.getAudioTracks().forEach((track) => (track.enabled = !isMuted))

  const replace = (next: MediaStream | undefined) => {
    stop(stream)
    stream = next
    applyMute()
    onChange(next)
  }

  const open = async (wanted: string | MediaTrackConstraints | undefined): Promise<Problem | undefined> => {
    if (isReleased) return undefined
    const audio = { ...defaults, ...(typeof wanted === "string" ? { deviceId: { exact: wanted } } : wanted) }
    let next: MediaStream
    try {
      next = await navigator.mediaDevices.getUserMedia({ audio })
    } catch (error) {
      return problemOf(error)
    }
    if (isReleased) return void stop(next)
    next.getAudioTracks()[0]?.addEventListener("ended", () => stream === next && replace(undefined))
    return void replace(next)
  }

  return {
    track: () => stream?.getAudioTracks()[0],

    /** Requests take their turn. The one in use stays until the new one is open, and for good if that fails. */
    use: (wanted: string | MediaTrackConstraints | undefined) => (latest = latest.then(() => open(wanted))),

    mute(this: void, muted: boolean) {
      isMuted = muted
      applyMute()
    },

    release() {
      isReleased = true
      stop(stream)
      stream = undefined
    }
  }
}
