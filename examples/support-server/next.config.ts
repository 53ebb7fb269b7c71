export default {
  // It loads its database drivers and its models from where it is installed.
  serverExternalPackages: ["agentlite"],
  turbopack: { root: import.meta.dirname },
};
