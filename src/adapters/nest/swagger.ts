import { KEY_HEADER } from '../../http/key.ts';

/** Where `@ApiHeader()` keeps a method's parameters. Writing there spares apps without Swagger the import. */
const PARAMETERS = 'swagger/apiParameters';

interface Parameter {
  readonly name?: string;
  readonly in?: string;
}

/** Lists the header in Swagger's document, unless the app has described it itself. */
export function listHeader(method: object, required: boolean): void {
  const listed: Parameter[] = Reflect.getMetadata(PARAMETERS, method) ?? [];
  if (listed.some(({ name, in: place }) => place === 'header' && name?.toLowerCase() === KEY_HEADER)) return;
  const header = {
    name: 'Idempotency-Key',
    in: 'header',
    required,
    description: 'A random UUID for this operation. A repeat with the same key gets the first response.',
    schema: { type: 'string' },
  };
  Reflect.defineMetadata(PARAMETERS, [...listed, header], method);
}
