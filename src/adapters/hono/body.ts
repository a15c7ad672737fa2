import type { HonoRequest } from 'hono';
import { readClone } from '../fetch/body.ts';

/** Reads the body of a request, and leaves it readable through both `c.req` and `c.req.raw`. */
export async function read(req: HonoRequest, maxBytes: number): Promise<unknown> {
  const { raw, bodyCache } = req;
  const type = req.header('content-type') ?? '';
  if (raw.method === 'GET' || raw.method === 'HEAD') return '';
  // Parsed JSON would not do, because it has lost a number's last digits.
  if (bodyCache.arrayBuffer || bodyCache.text) return Buffer.from(await req.arrayBuffer());
  if (bodyCache.formData) return fieldsOf(await req.formData(), type);
  // Early versions of Hono 4 cannot make a form of cached bytes.
  if (raw.bodyUsed || maxBytes !== Infinity || /form/i.test(type)) return readClone(raw, maxBytes);

  // Hono's cache spares the handler a second stream.
  const body = Buffer.from(await req.arrayBuffer());
  req.raw = new Request(raw.url, { method: raw.method, headers: raw.headers, signal: raw.signal, body });
  return body;
}

/** Hono 4 keeps no bytes of a form that it has parsed, so its fields are all that the handler can see too. */
async function fieldsOf(form: FormData, type: string): Promise<unknown> {
  if (!/^\s*multipart\//i.test(type)) return String(new URLSearchParams([...form] as [string, string][]));
  return Promise.all(
    [...form].map(async ([name, value]) =>
      typeof value === 'string' ? [name, value] : [name, value.name, value.type, await value.bytes()],
    ),
  );
}
