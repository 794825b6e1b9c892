// Attachments. Only a raster image is displayed, and any other file is a download.

import { useEffect, useState } from "preact/hooks";
import type { Media } from "../types";
import { ResourceError } from "./elements";
import { useResource } from "./resource";

const IMAGE_TYPES = ["image/png", "image/jpeg", "image/gif", "image/webp"];

function downloadMedia({ name, base64 }: Media) {
  const link = document.createElement("a");
  link.href = `data:application/octet-stream;base64,${base64}`;
  link.download = name ?? "attachment";
  link.click();
}

export function MediaView({ media }: { media: Media }) {
  const name = media.name ?? media.media_type;
  if (IMAGE_TYPES.includes(media.media_type))
    return <img class="attachment" alt={name} src={`data:${media.media_type};base64,${media.base64}`} />;
  return (
    <button type="button" class="attachment" onClick={() => downloadMedia(media)}>
      Download <bdi>{name}</bdi>
    </button>
  );
}

/** An image is loaded at once, and any other file when it is asked for. */
export function StoredAttachment({ path, name, mediaType }: { path: string; name: string | null; mediaType: string }) {
  const isImage = IMAGE_TYPES.includes(mediaType);
  const [isRequested, setRequested] = useState(isImage);
  const resource = useResource<Media>(isRequested ? path : null);
  useEffect(() => {
    if (resource.data && !isImage) downloadMedia(resource.data);
  }, [resource.data, isImage]);
  if (resource.data) return <MediaView media={resource.data} />;
  return (
    <>
      <button type="button" class="attachment" onClick={() => setRequested(true)}>
        Download <bdi>{name ?? mediaType}</bdi>
      </button>
      <ResourceError resource={resource} />
    </>
  );
}
