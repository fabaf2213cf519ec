import { Layer } from "effect"
import { Resampler } from "effect-duplex/audio"
import { NodePlatform } from "effect-duplex/node"
import { keyService } from "./keyService.ts"

/** What the commands need of the machine. */
export const platform = Layer.provideMerge(keyService, Layer.merge(NodePlatform.layer, Resampler.layer))
