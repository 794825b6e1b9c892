"""Verifies a delivery with the reference library. The arguments are the secret, the body and the headers as JSON."""

import json
import sys

from standardwebhooks.webhooks import Webhook

secret, body, headers = sys.argv[1:]
print(Webhook(secret).verify(body, json.loads(headers))["type"])
