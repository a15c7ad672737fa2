// Needs chromium on PATH.
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { setTimeout } from 'node:timers/promises';
import { chromium } from 'playwright-core';
import { listen } from '../../sample/local/http.ts';
import { failing } from '../support/fault-proxy.ts';
import { checkoutExample } from './page.ts';
import { isPost, startShop } from './shop.ts';

/** A name that is not localhost, so that the page is no secure context. Chromium maps it to loopback. */
const HOST = 'shop.test';

const HTML = `<!doctype html>
<script type="importmap">{ "imports": { "idempotency-layer/client": "/client.js" } }</script>
<input id="amount" value="5"><button id="pay">Pay</button><button id="retry">Retry</button><ol></ol>
<script type="module">
  import { user } from '/app.js';
  import { pay } from '/checkout.js';
  document.querySelector('#pay').onclick = () => pay({ amount: Number(amount.value) });
  window.user = user;
</script>`;

const appFor = (url) => `
  export const API_URL = '${url}';
  export const user = { id: 'ada', token: 'first' };
  const show = (textContent) =>
    document.querySelector('ol').append(Object.assign(document.createElement('li'), { textContent }));
  export const showResponse = async (response) => show(response.status + ' ' + (await response.text()));
  export function offerRetry(reason, retry) {
    document.querySelector('#retry').onclick = retry;
    show(reason);
  }`;

const PAID = '201 {"id":1}';
let browser;
let site;
let shop;
let profile;

beforeAll(async () => {
  const files = { '/client.js': readFileSync('dist/client.js'), '/checkout.js': checkoutExample };
  site = await listen(
    createServer(({ url }, response) => {
      const script = url === '/app.js' ? appFor(shop.url) : files[url];
      response
        .writeHead(200, { 'Content-Type': script ? 'text/javascript' : 'text/html' })
        .end(script ?? HTML);
    }),
  );
  browser = await chromium.launch({
    executablePath: execFileSync('sh', ['-c', 'command -v chromium'], { encoding: 'utf8' }).trim(),
    args: [
      ...['--disable-gpu', '--disable-quic', '--no-first-run', '--no-proxy-server'],
      ...['--disable-background-networking', '--disable-component-update', '--disable-sync'],
      `--host-resolver-rules=MAP ${HOST} 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1`,
    ],
  });
});
afterAll(() => Promise.all([browser?.close(), site.close()]));

beforeEach(async () => {
  [shop, profile] = await Promise.all([startShop(), browser.newContext()]);
});
afterEach(() => Promise.all([shop.close(), profile.close()]));

async function openTab(host = HOST) {
  const tab = await profile.newPage();
  await tab.goto(site.url.replace('127.0.0.1', host));
  return tab;
}

/** Waits until the tab has shown this many outcomes. */
async function shown(tab, count = 1) {
  await tab
    .locator('li')
    .nth(count - 1)
    .waitFor();
  return tab.locator('li').allTextContents();
}

async function expectOneCharge(tab) {
  expect(shop.charges).toEqual([{ amount: 5 }]);
  expect(new Set(shop.posts().map(({ headers }) => headers['idempotency-key'])).size).toBe(1);
  expect(await tab.evaluate('localStorage.length')).toBe(0);
}

/** Calls the client in the page, with `init` as source text. */
const callIn = (tab, path, init) =>
  tab.evaluate(`import('/client.js')
    .then(({ idempotentFetch }) => idempotentFetch('${shop.url}${path}', { method: 'POST', ...${init} }))
    .then(({ status }) => status, ({ reason }) => reason)`);

/** What a page does as it loads. */
const resumeIn = (tab) =>
  tab.evaluate(`import('/client.js')
    .then(({ resumeFetch }) => resumeFetch(
      { headers: { Authorization: 'Bearer ' + user.token } }, { storage: localStorage, name: 'pay:' + user.id }))
    .then(async (response) => response && response.status + ' ' + (await response.text()), ({ reason }) => reason)`);

test('resumeFetch, after a lost response, a reload and a new login', async () => {
  shop.loseResponseAndLogin();
  const tab = await openTab();
  expect([await resumeIn(tab), shop.proxy.calls]).toEqual([undefined, []]);
  await tab.click('#pay');
  await shown(tab);
  await tab.reload();
  expect(await resumeIn(tab)).toBe('refused');
  await tab.evaluate("user.token = 'second'");
  expect(await resumeIn(tab)).toBe(PAID);
  await expectOneCharge(tab);
});

test('a double click, on a page that is no secure context', async () => {
  const tab = await openTab();
  expect(await tab.evaluate('[isSecureContext, typeof crypto.randomUUID]')).toEqual([false, 'undefined']);
  const held = shop.hold();
  await tab.dblclick('#pay');
  (await held)();
  expect(await shown(tab, 2)).toEqual([PAID, PAID]);
  await expectOneCharge(tab);
});

test.each([
  ['a lost response', 'drop-reply'],
  ['half a response', 'cut-body'],
  ["a gateway's 504 without CORS headers", { status: 504, code: 'Timeout', applied: true }],
])('%s', async (_, fault) => {
  shop.proxy.fault = failing(isPost, fault, 1);
  const tab = await openTab();
  await tab.click('#pay');
  expect([await shown(tab), shop.posts().length]).toEqual([[PAID], 2]);
  await expectOneCharge(tab);
});

describe('on a secure page', () => {
  /** The tab spins until `time`, so that it hears of no other tab's write before it reads the storage. */
  const payAt = (tab, time) =>
    tab.evaluate(`import('/checkout.js').then(({ pay }) => {
      while (Date.now() < ${time});
      return pay({ amount: 5 });
    })`);

  test('two tabs that pay in the same instant send one key', async () => {
    const tabs = [await openTab('127.0.0.1'), await openTab('127.0.0.1')];
    for (const tab of tabs)
      expect(await tab.evaluate('[isSecureContext, localStorage.length]')).toEqual([true, 0]);
    for (let round = 1; round <= 5; round += 1) {
      const [held, time, earlier] = [shop.hold(), Date.now() + 200, shop.posts().length];
      const paying = Promise.all(tabs.map((tab) => payAt(tab, time)));
      const resume = await held;
      while (shop.posts().length < earlier + 2) await setTimeout(10);
      expect(new Set(shop.posts().map(({ headers }) => headers['idempotency-key'])).size).toBe(round);
      resume();
      await paying;
      expect(shop.charges).toHaveLength(round);
    }
  });

  test('two calls at once are one payment, and a call straight after them is another', async () => {
    const tab = await openTab('127.0.0.1');
    await tab.evaluate(`import('/checkout.js').then(async ({ pay }) => {
      await Promise.all([pay({ amount: 5 }), pay({ amount: 5 })]);
      await pay({ amount: 5 });
    })`);
    expect(await shown(tab, 3)).toEqual([PAID, PAID, '201 {"id":2}']);
  });
});

describe('while a request is running', () => {
  let tab;
  let resume;
  beforeEach(async () => {
    tab = await openTab();
    const held = shop.hold();
    await tab.click('#pay');
    resume = await held;
  });

  async function clickAndGet409(clicked) {
    await Promise.all([
      clicked.waitForResponse((response) => response.status() === 409),
      clicked.click('#pay'),
    ]);
    resume();
  }

  test('a reload and a second click', async () => {
    await tab.reload();
    await clickAndGet409(tab);
    expect(await shown(tab)).toEqual([PAID]);
    await expectOneCharge(tab);
  });

  test('a reload and resumeFetch, which finds nothing after the next reload', async () => {
    await tab.reload();
    const refused = tab.waitForResponse((response) => response.status() === 409);
    const [outcome] = await Promise.all([resumeIn(tab), refused.then(resume)]);
    expect(outcome).toBe(PAID);
    await expectOneCharge(tab);
    await tab.reload();
    expect(await resumeIn(tab)).toBeUndefined();
  });

  test("a reload and the page's resumePayment", async () => {
    await tab.reload();
    resume();
    await tab.evaluate("import('/checkout.js').then(({ resumePayment }) => resumePayment())");
    expect(await shown(tab)).toEqual([PAID]);
    await expectOneCharge(tab);
  });

  test('a click in a second tab', async () => {
    const second = await openTab();
    await clickAndGet409(second);
    expect([await shown(tab), await shown(second)]).toEqual([[PAID], [PAID]]);
    await expectOneCharge(second);
  });

  test('a reload, a retyped form, and two more clicks', async () => {
    await tab.reload();
    resume();
    await tab.fill('#amount', '6');
    await tab.dblclick('#pay');
    await shown(tab, 2);
    await tab.click('#retry');
    expect(await shown(tab, 3)).toEqual(['other_request', 'other_request', PAID]);
    await expectOneCharge(tab);
  });
});

test.each(['#pay', '#retry'])('a lost response, a 401, a login, and a click on %s', async (button) => {
  shop.loseResponseAndLogin();
  const tab = await openTab();
  await tab.click('#pay');
  await shown(tab);
  await tab.evaluate("user.token = 'second'");
  await tab.click(button);
  expect(await shown(tab, 2)).toEqual(['refused', PAID]);
  await expectOneCharge(tab);
});

test.each([
  ['both headers', undefined, '402 {"declined":true}'],
  ['neither header', [], 'refused'],
])('a stored refusal after a lost response, where CORS exposes %s', async (_, exposed, outcome) => {
  await shop.close();
  shop = await startShop(exposed);
  shop.proxy.fault = failing(isPost, 'drop-reply', 1);
  const tab = await openTab();
  await tab.fill('#amount', '0');
  await tab.click('#pay');
  expect(await shown(tab)).toEqual([outcome]);
});

test('a full localStorage sends nothing', async () => {
  const tab = await openTab();
  await tab.evaluate(`for (let size = 2 ** 23; size >= 1; size /= 2)
    try { localStorage.setItem(size, 'x'.repeat(size)); } catch {}`);
  const [error] = await Promise.all([tab.waitForEvent('pageerror'), tab.click('#pay')]);
  expect([error.message, shop.proxy.calls]).toEqual([expect.stringContaining('quota'), []]);
});

test('a redirect, whose status the browser hides, is not final', async () => {
  expect([await callIn(await openTab(), '/moved', '{}'), shop.posts().length]).toEqual(['redirect', 1]);
});

test.each([
  ['FormData', "((form) => (form.set('scan', new Blob(['content'])), form))(new FormData())"],
  ['a stream', "new Blob(['content']).stream()"],
])('%s is sent alike on every try', async (_, body) => {
  shop.proxy.fault = failing(isPost, 'reset', 1);
  expect(await callIn(await openTab(), '/sales', `{ body: ${body} }`)).toBe('refused');
  const sent = shop.posts().map(({ headers, body }) => `${headers['content-type']} ${body}`);
  expect(sent).toEqual(Array(3).fill(sent[0]));
  expect(String(shop.posts()[0].body)).toContain('content');
});
