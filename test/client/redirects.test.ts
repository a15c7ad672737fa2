import { createServer } from 'node:http';
import { listen } from '../../sample/local/http.ts';
import { idempotentFetch } from '../../src/client.ts';
import { newStorage, POST } from './scripted.ts';
import { startShop } from './shop.ts';

const PAGES = { '/login': 'text/html', '/untyped': undefined, '/sales/1': 'application/json; charset=utf-8' };
let api;
let elsewhere;
let storage;
/** The status and the target of the redirect that a POST gets. Without one, it gets 201. */
let redirect;

beforeEach(async () => {
  const start = () =>
    listen(
      createServer(({ method, url }, response) => {
        if (method === 'GET') response.writeHead(200, PAGES[url] && { 'Content-Type': PAGES[url] }).end('{}');
        else if (redirect) response.writeHead(redirect[0], { Location: redirect[1] }).end();
        else response.writeHead(201).end();
      }),
    );
  [api, elsewhere, storage] = [await start(), await start(), newStorage()];
});
afterEach(() => Promise.all([api.close(), elsewhere.close()]));

const pay = (init) =>
  idempotentFetch(`${api.url}/sales`, { ...POST, ...init }, { storage, name: 'pay' }).catch((error) => error);

describe.each([{}, { redirect: 'follow' }])('with %j', (init) => {
  test.each([
    ["a network's login page", () => `${elsewhere.url}/login`],
    ["the app's own login page", () => '/login'],
    ['a page with no type', () => '/untyped'],
    ["another host's JSON", () => `${elsewhere.url}/sales/1`],
  ])('%s is no success, and a retry after the login pays', async (_name, target) => {
    redirect = [302, target()];
    const error = await pay(init);
    expect(error).toMatchObject({ reason: 'redirect', message: expect.stringContaining('retry()') });
    expect(storage.items.size).toBe(1);

    redirect = undefined;
    expect([(await error.retry()).status, storage.items.size]).toEqual([201, 0]);
  });
});

test("a followed 303 to the API's own JSON is final", async () => {
  redirect = [303, '/sales/1'];
  expect([(await pay({ redirect: 'follow' })).status, storage.items.size]).toEqual([200, 0]);
});

test('a followed 307 to another host is final once that host replays it', async () => {
  const shop = await startShop();
  redirect = [307, `${shop.url}/sales`];
  // A redirect to another origin loses its Authorization header, so the proxy's calls are signed in here.
  shop.proxy.fault = (call) => void Object.assign(call.headers, { authorization: 'Bearer first' });
  const response = await pay({ redirect: 'follow' }).finally(shop.close);
  expect([response.status, shop.charges, storage.items.size]).toEqual([201, [{ amount: 5 }], 0]);
});
