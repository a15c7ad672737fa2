import { FULL_MATRIX } from './matrix.ts';

async function version(major) {
  const load = async (name) => {
    const alias = name === 'core' ? `middy${major}` : `middy${major}-${name}`;
    return (await import(major === 7 ? `@middy/${name}` : alias)).default;
  };
  const parts = {
    major,
    middy: await load('core'),
    httpCors: await load('http-cors'),
    httpErrorHandler: await load('http-error-handler'),
    securityHeaders: await load('http-security-headers'),
  };
  return [`Middy ${major}`, parts];
}

/** Each supported major version, with the middleware of its own time. */
export const EVERY_MIDDY = [await version(7), await version(6), await version(5), await version(4)];
export const MIDDY_VERSIONS = FULL_MATRIX ? EVERY_MIDDY : EVERY_MIDDY.slice(0, 1);
