# Digests customer reviews, one a line: each is boiled down, and then all are summed up.
#   consort run examples/map_reduce.yaml - < examples/data/reviews.txt
agents:
  reader:
    instructions: Summarise the user's product review in at most eight words. Reply with only the summary.
  analyst:
    instructions: You are given summaries of product reviews. Reply with one short paragraph that starts with "Overall, customers". Do not make a list.

team:
  pattern: map_reduce
  split: lines
  agents: [reader]
  reducer: analyst
