# yaml-language-server: $schema=../agentlite.schema.json
providers:
  work:
    type: openai
    base_url: https://llm.example.com/v1
    api_key: ${WORK_KEY:-none}
    timeout_ms: 120000
models:
  main:
    provider: work
    model: some-model
    temperature: 0.3
    context_tokens: 128000
    prices: { input: 1.25, output: 10 }
default_model: main
agents:
  reviewer:
    system_prompt: Review the diff that you are given. Name real bugs only.
    max_iterations: 10
tool_limits:
  max_output_chars: 20000
