// One thing that an agent said or did.

import { AgentName, Fields } from "../common/elements";
import { Markdown } from "../common/markdown";
import type { Activity, ToolUse } from "../types";

export function ToolDetails({ call }: { call: ToolUse }) {
  return (
    <>
      <Fields value={call.arguments} />
      {call.original_arguments !== undefined && (
        <details>
          <summary>Edited. The model's own arguments</summary>
          <Fields value={call.original_arguments} />
        </details>
      )}
      {call.result !== null && (
        <pre class={call.is_error ? "result error" : "result"}>{call.result || "(no output)"}</pre>
      )}
    </>
  );
}

export function ActivityView({ activity }: { activity: Activity }) {
  if (activity.type === "said")
    return (
      <div class="said">
        <AgentName name={activity.agent} />
        <Markdown text={activity.text} />
      </div>
    );
  if (activity.type === "handoff") {
    return (
      <div class="handoff">
        <AgentName name={activity.from} /> → <AgentName name={activity.to} />
        {activity.reason && (
          <>
            {" "}
            · <bdi>{activity.reason}</bdi>
          </>
        )}
      </div>
    );
  }
  const remark = activity.ran
    ? activity.result === null && "no result yet"
    : activity.result === null
      ? "has not run"
      : "did not run";
  return (
    <div class="tool">
      <div>
        <AgentName name={activity.agent} /> calls <code>{activity.tool}</code>
        {remark && <span class="quiet"> · {remark}</span>}
      </div>
      <ToolDetails call={activity} />
    </div>
  );
}
