# yaml-language-server: $schema=../../agentlite.schema.json
# agentlite run --config examples/team/agentlite.yaml --agent lead --model PROVIDER/MODEL "How are errors handled here?"
agents:
  lead:
    system_prompt: Split the question into parts, give each to a researcher, collect their answers, and sum them up.
    tools: []
    spawn: [researcher]
  researcher:
    description: Answers one question about this folder's code.
    system_prompt: Search the code, and answer with file names. Have a checker confirm what you are unsure of.
    tools: [read, glob, grep]
    spawn: [checker]
  checker:
    description: Checks one claim against one file.
    tools: [read]
