# Escalates support tickets by keyword, with no model call spent on routing.
#   consort run examples/hierarchy.yaml "Bug: the editor shows a crash dialog whenever I paste a table."
agents:
  general:
    instructions: You answer general questions about our document editor in two sentences.
  accounts:
    instructions: You answer questions about invoices and refunds in two sentences.
  engineer:
    instructions: You are a support engineer. Thank the customer for the bug report, and ask for the steps that reproduce it, in two sentences.
  on_call:
    instructions: You are the on-call engineer. In two sentences, apologise for the crash and ask the customer to send the crash log.

team:
  pattern: hierarchy
  root:
    agent: general
    children:
      - {agent: accounts, tags: [invoice, refund, billing]}
      - agent: engineer
        tags: [bug, error, crash]
        children:
          - {agent: on_call, tags: [crash, data loss]}
