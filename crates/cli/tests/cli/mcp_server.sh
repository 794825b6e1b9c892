# A stdio MCP server with the tool `look_up`. It appends each tool call to the file `calls`.
while read -r line; do
    id=$(printf '%s' "$line" | sed -n 's/^{"jsonrpc":"2.0","id":\([0-9]*\),.*/\1/p')
    case $line in
    *'"method":"initialize"'*)
        body='"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"shop","version":"1"}}' ;;
    *'"method":"tools/list"'*)
        body='"result":{"tools":[{"name":"look_up","description":"Finds an order.","inputSchema":{"type":"object"}}]}' ;;
    *'"method":"tools/call"'*)
        echo look_up >>calls
        body='"result":{"content":[{"type":"text","text":"Shipped."}]}' ;;
    *)
        body='"error":{"code":-32601,"message":"unknown method"}' ;;
    esac
    [ -z "$id" ] || printf '{"jsonrpc":"2.0","id":%s,%s}\n' "$id" "$body"
done
