# Turns a week of changes into a release announcement.
#   consort run examples/sequence.yaml "This week we added export to PDF, fixed a crash on empty files, and renamed some internal variables."
agents:
  sorter:
    instructions: List the changes that users would notice, as bullet points. Leave out internal ones.
  writer:
    instructions: Write a release announcement of two sentences for users, from the sorter's list. Mention nothing else.
  editor:
    instructions: Rewrite the writer's announcement in plain, friendly words, as two short sentences. Reply with only those.

team:
  pattern: sequence
  agents: [sorter, writer, editor]
