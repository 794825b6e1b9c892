# Localises one interface message into three languages at once.
#   consort run examples/parallel.yaml "Your order has been shipped."
agents:
  french:
    instructions: Translate the user's message into French. Reply with only the French translation.
  german:
    instructions: Translate the user's message into German. Reply with only the German translation.
  spanish:
    instructions: Translate the user's message into Spanish. Reply with only the Spanish translation.

team:
  pattern: parallel
  agents: [french, german, spanish]
