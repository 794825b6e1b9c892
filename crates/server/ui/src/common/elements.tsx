// Small elements that every view uses.

import type { Resource } from "./resource";
import { formatLink } from "./route";

/** A longer value is shown last and scrolls, so that it cannot push an amount out of view. */
const MAX_SHORT_VALUE_LENGTH = 80;
/** Characters that hide or reorder text, and so could disguise an argument. */
const INVISIBLE_CHARACTERS = /(?![\n\t\u200c\u200d])[\p{Cc}\p{Cf}\u2028\u2029]/gu;

export function computeHue(name: string): number {
  return [...name].reduce((hue, character) => (hue * 31 + character.charCodeAt(0)) % 360, 7);
}

export function AgentName({ name }: { name: string }) {
  return (
    <bdi class="agent" style={{ "--hue": `${computeHue(name)}` }}>
      {name}
    </bdi>
  );
}

export function StateBadge({ state, label = state }: { state: string; label?: string }) {
  return <span class={`state ${state}`}>{label}</span>;
}

export function ResourceError({ resource }: { resource: Resource<unknown> }) {
  const { error } = resource;
  return error && error.status !== 401 ? (
    <p class="error notice" role="alert">
      {error.message}
    </p>
  ) : null;
}

function isPlainObject(value: unknown): value is Record<string, unknown> {
  // A large integer is an object with no prototype.
  return value instanceof Object && !Array.isArray(value);
}

function formatValue(value: unknown): string {
  const isPlainText = typeof value === "string" && value !== "" && value === value.trim();
  const isNested = Array.isArray(value) && value.some((item) => item instanceof Object);
  const text = isPlainText ? value : JSON.stringify(value ?? null, null, isNested ? 2 : 0);
  return escapeInvisibleCharacters(text);
}

export function escapeInvisibleCharacters(text: string): string {
  return text.replace(INVISIBLE_CHARACTERS, (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`);
}

function listFields(value: unknown, path: string): [string, string][] {
  if (!isPlainObject(value) || Object.keys(value).length === 0) return [[path, formatValue(value)]];
  return Object.entries(value).flatMap(([key, field]) =>
    listFields(field, path ? `${path}.${formatValue(key)}` : formatValue(key)),
  );
}

/** A JSON value with one row for each of its leaves. */
export function Fields({ value }: { value: unknown }) {
  if (isPlainObject(value) && Object.keys(value).length === 0) return null;
  const isLong = ([, text]: [string, string]) => Number(text.length > MAX_SHORT_VALUE_LENGTH);
  const fields = listFields(value, "").sort((one, other) => isLong(one) - isLong(other));
  return (
    <dl class="fields">
      {fields.map(([name, text], index) => (
        <div key={`${index}${name}`}>
          <dt>{name || "value"}</dt>
          <dd>{text}</dd>
        </div>
      ))}
    </dl>
  );
}

type PagerProps = { offset: number; pageSize: number; hasMore: boolean; labels: [string, string] };

export function Pager({ offset, pageSize, hasMore, labels }: PagerProps) {
  return (
    <div class="pager">
      {offset > 0 && (
        <a href={formatLink({ offset: offset > pageSize ? `${offset - pageSize}` : undefined })}>← {labels[0]}</a>
      )}
      {hasMore && (
        <a class="next" href={formatLink({ offset: `${offset + pageSize}` })}>
          {labels[1]} →
        </a>
      )}
    </div>
  );
}
