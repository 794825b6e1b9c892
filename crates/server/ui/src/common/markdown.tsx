// A model's Markdown. Its HTML stays text, and nothing that it names is loaded.

import DOMPurify from "dompurify";
import { Marked, type Token } from "marked";
import { useMemo } from "preact/hooks";

/** Some inputs take the parser quadratic time. */
const MAX_MARKDOWN_LENGTH = 30_000;
const SANITIZER_OPTIONS = {
  ALLOWED_TAGS:
    "a blockquote br code del em h1 h2 h3 h4 h5 h6 hr li ol p pre strong table tbody td th thead tr ul".split(" "),
  ALLOWED_ATTR: ["align", "href", "start"],
  ADD_URI_SAFE_ATTR: ["align", "start"],
  ALLOWED_URI_REGEXP: /^(https?:|mailto:)/i,
  ALLOW_DATA_ATTR: false,
  ALLOW_ARIA_ATTR: false,
};

const parser = new Marked({
  breaks: true,
  renderer: { checkbox: ({ checked }) => (checked ? "☑ " : "☐ ") },
  // Without these tokenizers, tags are escaped as any other text is.
  tokenizer: { html: () => undefined, tag: () => undefined },
});
parser.use({
  renderer: {
    image(token) {
      return this.link({ ...token, type: "link", tokens: [{ type: "text", raw: "", text: `image: ${token.text}` }] });
    },
  },
});
DOMPurify.addHook("afterSanitizeAttributes", (element) => {
  if (!element.hasAttribute("href")) return;
  element.setAttribute("target", "_blank");
  element.setAttribute("rel", "noopener noreferrer");
});

/** Null if `text` is too long or too deeply nested to parse. */
function renderBlocks(text: string): string[] | null {
  try {
    const isBlock = (token: Token) => token.type !== "space";
    return text.length > MAX_MARKDOWN_LENGTH
      ? null
      : parser
          .lexer(text)
          .filter(isBlock)
          .map((token) => parser.parser([token]));
  } catch {
    return null;
  }
}

function Block({ html }: { html: string }) {
  const sanitized = useMemo(() => DOMPurify.sanitize(html, SANITIZER_OPTIONS), [html]);
  return <div dir="auto" dangerouslySetInnerHTML={{ __html: sanitized }} />;
}

/** Each block is an element of its own, so that a streamed chunk replaces only the last. */
export function Markdown({ text }: { text: string }) {
  const blocks = useMemo(() => renderBlocks(text), [text]);
  return blocks ? (
    <div class="markdown">
      {blocks.map((html, index) => (
        <Block key={index} html={html} />
      ))}
    </div>
  ) : (
    <div class="text">{text}</div>
  );
}
