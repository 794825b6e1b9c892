# A batch extraction: one record for each review.
#   consort batch examples/jobs/extract.yaml --input examples/jobs/reviews.csv --output results.jsonl --template "{{ product }}: {{ review }}"
agents:
  extractor:
    instructions: Extract the sentiment of the product review, and its main point in a few words.
    output:
      type: object
      properties: {sentiment: {enum: [positive, negative, mixed]}, point: {type: string}}
      required: [sentiment, point]
