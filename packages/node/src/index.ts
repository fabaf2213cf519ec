import type { Agent } from "effect-duplex"

export * as ClusterSocket from "./ClusterSocket.ts"
export * as NodePlatform from "./NodePlatform.ts"
export * as SimulatorServer from "./SimulatorServer.ts"
export * as WsSocket from "./WsSocket.ts"
export * as BridgeRoutes from "./BridgeRoutes.ts"

/** The default export of a file for `duplex --agent`. */
export type AgentFile = Agent.Any
