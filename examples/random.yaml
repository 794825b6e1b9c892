# Splits traffic between two prompts, for an A/B test. The result's `turns` says which one answered.
#   consort run examples/random.yaml "Remind a customer that their trial ends on Friday."
agents:
  warm:
    instructions: Write a warm, friendly text message of one sentence to the customer. Reply with only the message.
  direct:
    instructions: Write a brief, factual text message of one sentence to the customer. Reply with only the message.

team:
  pattern: random
  agents: [warm, direct]
