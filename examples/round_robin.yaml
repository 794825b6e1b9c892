# A copywriter and an editor revise a product description until the editor approves it.
#   consort run examples/round_robin.yaml "A steel bottle that keeps drinks cold for 24 hours."
agents:
  copywriter:
    instructions: Write a product description of one sentence. If the editor has asked for a change, make it. Reply with only the description.
  editor:
    instructions: >-
      You edit product descriptions. Give the copywriter one short piece of advice on how to make theirs
      shorter. If it has fewer than 15 words, say only APPROVED.

team:
  pattern: round_robin
  agents: [copywriter, editor]
  max_turns: 3
  stop_when: {mentions: APPROVED}
