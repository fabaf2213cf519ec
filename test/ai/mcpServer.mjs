import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js"
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js"
import { z } from "zod"

const server = new McpServer({ name: "kitchen", version: "1" })
server.registerTool("menu.price", { description: "A dish's price", inputSchema: { dish: z.string() } }, ({ dish }) => ({
  content: [{ type: "text", text: dish === "soup" ? "7 euros" : "No such dish" }],
  isError: dish !== "soup"
}))
server.registerTool("die", { description: "Exits" }, () => process.exit(1))
for (const name of ["a.b", "a_b", "a_b.2", `${"x".repeat(64)}2`, `${"x".repeat(64)}1`]) {
  server.registerTool(name, {}, () => ({ content: [{ type: "text", text: name }] }))
}
const content = [
  { type: "text", text: "Found" },
  { type: "resource", resource: { uri: "file:///menu.txt", text: "Soup" } },
  { type: "resource", resource: { uri: "file:///menu.pdf", blob: "AAAA" } },
  { type: "resource_link", uri: "file:///wine.txt", name: "wine", description: "The wine list" },
  { type: "image", data: "AAAA", mimeType: "image/png" }
]
server.registerTool("menu", {}, () => ({ content }))
server.registerTool("count", {}, () => ({ content: content.slice(0, 1), structuredContent: { dishes: 1 } }))
server.registerTool("both", {}, () => ({ content: content.slice(0, 2), structuredContent: { dishes: 1 } }))
await server.connect(new StdioServerTransport())
