export * as ConsoleRoutes from "./ConsoleRoutes.ts"
