/** What the server and a media process say to each other. Each message is about one peer. */
import type { ResolvedOptions } from "./options.ts"

/** The same for every peer. */
export interface Settings extends Pick<ResolvedOptions, "iceServers" | "portRange"> {
  readonly inputSampleRate: number
  readonly maxFrameBytes: number
}

export type ToPeer =
  | { readonly offer: string; readonly settings: Settings }
  | { readonly frame: string | Uint8Array }
  | { readonly close: true }

export type FromPeer =
  | { readonly answer: string }
  | { readonly refused: string }
  | { readonly frame: string | Uint8Array }
  | { readonly unsentBytes: number }
  /** The last message. Its reason is for a limit that the client passed. */
  | { readonly closed: string | undefined }

export type ToProcess = readonly [id: number, message: ToPeer]

/** The first says that it has loaded, or why it cannot. */
export type FromProcess =
  | { readonly unusable: string | undefined }
  | ReadonlyArray<readonly [id: number, message: FromPeer]>
