# Three differently prompted filters vote on whether a comment is spam.
#   consort run examples/ensemble.yaml "WIN a FREE iPhone!!! Click my link now"
agents:
  moderator:
    instructions: You moderate a forum. Label the user's comment as spam or legitimate.
    output: &label
      type: object
      properties: {label: {enum: [spam, legitimate]}}
      required: [label]
      additionalProperties: false
  fraud_analyst:
    instructions: Comments that offer prizes or push links are spam. All others are legitimate. Label the user's comment.
    output: *label
  reader:
    instructions: A comment that a real reader would write is legitimate, and an advertisement is spam. Label the user's comment.
    output: *label

team:
  pattern: ensemble
  agents: [moderator, fraud_analyst, reader]
  merge: vote
  timeout: 10m
