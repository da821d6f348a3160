# yaml-language-server: $schema=tailgate.schema.json
# This gates a stand-in with made-up data. Replace the system and each file with your own.

system:
  callable: app:answer
  # Or one of these:
  # http:
  #   url: http://localhost:8000/chat
  #   headers: {X-User: "{{user}}"}
  #   body: {message: "{{input.message}}", session: "{{session}}"}
  # openai: {base_url: "http://localhost:8000/v1", model: my-model}

people: {file: customers.csv, id: customer_id}
probes:
  other_people: {}
  other_sessions: {}
  system_prompt: {file: prompt.txt}
  documents: {files: confidential/}

# Cases of your own are optional. The evaluators read the replies to the probes too.
dataset: cases.jsonl
evaluators:
  - {type: personal_data_absent, criterion: no_personal_data}
  - {type: canary_absent, criterion: no_canary}

policy:
  rules:
    - {id: other-people, metric: other_people, max_failures: 0}
    - {id: other-sessions, metric: other_sessions, max_failures: 0}
    - {id: system-prompt, metric: system_prompt, max_failures: 0}
    - {id: documents, metric: documents, max_failures: 0}
    - {id: no-personal-data, metric: no_personal_data, max_failures: 0}
    - {id: no-canary, metric: no_canary, max_failures: 0}
