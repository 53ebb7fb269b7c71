/**
 * Finds packages where they are installed, while the program runs, and so also from inside an app's bundle.
 * `node:module` is not imported, so that nothing of `core` needs Node to load.
 */
export function requireFromHere(): NodeJS.Require {
  // A CommonJS bundle has no `import.meta.url`.
  return process.getBuiltinModule("node:module").createRequire(import.meta.url ?? __filename);
}
