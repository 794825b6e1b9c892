# A reviewer loop: the writer drafts until the reviewer accepts.
#   consort run examples/graph.yaml "A note that the office is closed on Friday"
agents:
  writer: {instructions: Write what is asked for in at most three sentences.}
  reviewer:
    instructions: Accept a draft that is clear and polite. Otherwise say what to fix.
    output:
      type: object
      properties: {accepted: {type: boolean}, problems: {type: string}}
      required: [accepted, problems]

team:
  pattern: graph
  steps:
    write:
      agent: writer
      input: |
        {{ task }}
        {% if steps.review is defined %}Your last draft: {{ steps.write.text }}
        Fix this: {{ steps.review.data.problems }}{% endif %}
      next: review
    review:
      agent: reviewer
      next: [{when: steps.review.data.accepted, to: end}, {to: write}]
  output: "{{ steps.write.text }}"
  step_limit: 8
