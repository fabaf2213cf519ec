export * as Browser from "./Browser.ts"
export * as Server from "./Server.ts"
export * from "./ServerError.ts"
export type { Channel } from "effect-duplex/bridge"
