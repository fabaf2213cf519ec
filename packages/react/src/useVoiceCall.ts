/**
 * A call, as the state of a React component.
 */
import { VoiceClient } from "effect-duplex/browser"
import { Messages } from "effect-duplex/history"
import { useEffect, useInsertionEffect, useState, useSyncExternalStore } from "react"

interface View {
  /** `idle` before the first call. */
  readonly state: VoiceClient.State | { readonly status: "idle" }
  /** Of this call, or of the last until another starts. */
  readonly transcript: ReadonlyArray<Messages.Message>
  /** From 0 to 1, ten times a second while there is sound. */
  readonly levels: ReturnType<VoiceClient.Call["levels"]>
  readonly muted: boolean
  /** The latest thing that was refused or lost while the call went on. */
  readonly error: string | undefined
}

/** The functions keep their identity from one render to the next. */
export interface VoiceCall extends View, Pick<VoiceClient.Call, "mute" | "sendText" | "setMicrophone"> {
  /** Starts a call with the options of the latest render, unless one is under way. */
  readonly start: () => void
  readonly stop: () => void
}

const silent = { input: 0, output: 0 }

const idle: View = { state: { status: "idle" }, transcript: [], levels: silent, muted: false, error: undefined }

const rounded = (level: number) => Math.round(level * 200) / 200

/** The state behind the hook. Creating it has no side effects, so React may do that twice. */
const makeStore = (first: VoiceClient.Options) => {
  const listeners = new Set<() => void>()
  let options = first
  let view = idle
  /** The call that the view shows. It outlasts `stop`, for the server's last events. */
  let shown: VoiceClient.Call | undefined
  let isActive = false
  let isShowing = false
  let isUnmounted = false

  const update = (change: Partial<View>) => {
    view = { ...view, ...change }
    listeners.forEach((listener) => listener())
  }

  const start = () => {
    if (isActive || isUnmounted) return
    const messages = Messages.make()
    const show = (change: Partial<View>) => void (shown === call && update(change))
    const report = (error: string) => {
      show({ error })
      options.onError?.(error)
    }
    const call = VoiceClient.start({
      ...options,
      onError: report,
      onUnsent: (text, why) => (options.onUnsent ? options.onUnsent(text, why) : report(why)),
      onEvent(event) {
        messages.add(event)
        show({ transcript: messages.snapshot() })
        options.onEvent?.(event)
      },
      onState(state) {
        const isClosed = state.status === "closed"
        if (isClosed) window.clearInterval(metering)
        if (isClosed && shown === call) isActive = false
        show(isClosed ? { state, levels: silent } : { state })
        options.onState?.(state)
      }
    })
    const metering = window.setInterval(() => {
      const now = call.levels()
      const levels = { input: rounded(now.input), output: rounded(now.output) }
      if (levels.input !== view.levels.input || levels.output !== view.levels.output) show({ levels })
    }, 100)
    shown = call
    isActive = true
    call.mute(view.muted)
    update({ ...idle, muted: view.muted, state: call.state() })
  }

  const actions: Omit<VoiceCall, keyof View> = {
    start,
    stop() {
      isActive = false
      shown?.stop()
    },
    mute(muted) {
      shown?.mute(muted)
      update({ muted })
    },
    sendText(text) {
      start()
      if (shown === undefined) options.onUnsent?.(text, "The component has unmounted")
      else shown.sendText(text)
    },
    setMicrophone: async (microphone) => (await shown?.setMicrophone(microphone)) ?? false
  }

  return {
    actions,
    view: () => view,

    /** Strict Mode undoes an effect and runs it again at once, which must not end a call. */
    show(this: void) {
      isShowing = true
      window.addEventListener("pagehide", actions.stop)
      return () => {
        isShowing = false
        window.removeEventListener("pagehide", actions.stop)
        queueMicrotask(() => isShowing || actions.stop())
      }
    },

    /** Tracks unmounting, so that an async handler which calls `start` afterwards does not begin a call. */
    mount(this: void) {
      isUnmounted = false
      return () => void (isUnmounted = true)
    },

    setOptions: (latest: VoiceClient.Options) => void (options = latest),
    subscribe(this: void, listener: () => void) {
      listeners.add(listener)
      return () => void listeners.delete(listener)
    }
  }
}

/** Nothing happens until `start` or `sendText`. The call ends when the component unmounts. */
export const useVoiceCall = (options: VoiceClient.Options): VoiceCall => {
  const [store] = useState(() => makeStore(options))
  // This runs before any other effect, of a child too, so one that starts a call has this render's options.
  useInsertionEffect(() => store.setOptions(options))
  useInsertionEffect(store.mount, [store])
  useEffect(store.show, [store])
  return { ...useSyncExternalStore(store.subscribe, store.view, store.view), ...store.actions }
}
