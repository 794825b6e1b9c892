// The exact request and reply of one call. Text is shown as it was sent, and not as Markdown.

import { formatThreadPath } from "../api";
import { AgentName, ResourceError } from "../common/elements";
import { formatNumber } from "../common/format";
import { MediaView } from "../common/media";
import { useResource } from "../common/resource";
import { formatLink } from "../common/route";
import type { Message, ModelCall, Part, Span } from "../types";
import { ToolDetails } from "./activity";

function PartView({ part }: { part: Part }) {
  const media = part.image ?? part.file;
  if (media) return <MediaView media={media} />;
  if (part.call) return <pre>{`calls ${part.call.name} ${JSON.stringify(part.call.arguments, null, 2)}`}</pre>;
  if (part.result) {
    const parts = part.result.parts.map((inner, index) => <PartView key={index} part={inner} />);
    return (
      <div class={part.result.is_error ? "error" : ""}>
        <span class="quiet">from {part.result.name}</span>
        {parts}
      </div>
    );
  }
  return (
    <pre class={part.text === undefined ? "quiet" : ""}>{part.text ?? part.reasoning ?? JSON.stringify(part)}</pre>
  );
}

function MessageView({ message }: { message: Message }) {
  return (
    <div class="message">
      <h4>{message.role}</h4>
      {message.parts.map((part, index) => (
        <PartView key={index} part={part} />
      ))}
    </div>
  );
}

function JsonSection({ title, value }: { title: string; value: unknown }) {
  return (
    <details>
      <summary>{title}</summary>
      <pre>{JSON.stringify(value, null, 2)}</pre>
    </details>
  );
}

function ModelCallView({ call }: { call: ModelCall }) {
  const { request, reply, error } = call;
  return (
    <>
      <h3>Reply</h3>
      {error && <p class="error text">{error}</p>}
      {reply && <MessageView message={reply} />}
      <h3>Request</h3>
      {request ? (
        <>
          {request.instructions && (
            <MessageView message={{ role: "instructions", parts: [{ text: request.instructions }] }} />
          )}
          {request.messages.map((message, index) => (
            <MessageView key={index} message={message} />
          ))}
          {request.tools.length > 0 && <JsonSection title={`Tools (${request.tools.length})`} value={request.tools} />}
          {request.schema !== null && <JsonSection title="Schema" value={request.schema} />}
        </>
      ) : (
        <p class="quiet">This thread's requests were not recorded.</p>
      )}
    </>
  );
}

export function CallDetails({ thread, span }: { thread: string; span: Span }) {
  const resource = useResource<ModelCall[]>(
    span.call_index === null ? null : `${formatThreadPath(thread)}/calls?offset=${span.call_index}&limit=1`,
  );
  const call = resource.data?.[0];
  return (
    <section class="call" aria-label="Selected call">
      <header>
        <h2>
          <AgentName name={span.path.join(" › ")} /> <code>{span.name}</code>
        </h2>
        <a href={formatLink({ call: undefined })}>Close</a>
      </header>
      {span.kind !== "tool" && (
        <p class="quiet">
          Tokens: {formatNumber(span.input_tokens)} in, {formatNumber(span.output_tokens)} out
        </p>
      )}
      <ResourceError resource={resource} />
      {span.tool_use && (
        <div class="tool">
          <ToolDetails call={span.tool_use} />
        </div>
      )}
      {call && <ModelCallView call={call} />}
    </section>
  );
}
