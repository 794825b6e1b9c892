# A REST assistant. It reads tickets freely, and a person approves each note that it adds.
#   TICKETS_URL=https://tickets.example/v2 consort run examples/jobs/tickets.yaml "What is the state of ticket 7?" --context '{"name": "Ada"}'
tools:
  tickets:
    openapi: tickets.openapi.yaml
    base_url: ${TICKETS_URL:-http://127.0.0.1:8000}
    headers: {Authorization: "Bearer ${TICKETS_KEY:-none}"}

agents:
  assistant:
    instructions:
      - Help with support tickets. If you need a ticket's number, ask for it.
      - template: The user is {{ context.name | default("a colleague") }}. Today is {{ today }}.
    tools: [tickets, ask_user]
