import { existsSync, mkdirSync, symlinkSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { crashTest, memoryStore, testEvent } from 'idempotency-layer/testing';
import { newProject } from '../../package/support/project.ts';
import { skipSeconds, useLog } from '../../support/harness.ts';
import { load, loadRecipe } from '../recipes/recipe.ts';
import { blocksOf, follow, inShell } from './follow.ts';

/** These take the CDK or AWS, and are left to tutorials.check.ts. */
const ON_AWS = ['5. Build the stack', '6. Deploy it'];

/** Links what `npm install` names from this checkout, so that the test needs no registry. */
function offline(folder, commands) {
  const packages = /^npm install (.*)/m.exec(commands)?.[1].split(' ');
  if (!packages) return inShell(folder, commands);
  for (const name of packages) {
    const isOurs = name === './idempotency-layer-*.tgz';
    const target = resolve(isOurs ? '.' : join('node_modules', name));
    const link = join(folder, 'node_modules', isOurs ? 'idempotency-layer' : name);
    expect([name, existsSync(target)]).toEqual([name, true]);
    mkdirSync(dirname(link), { recursive: true });
    symlinkSync(target, link);
  }
}

test('the tutorials run as pasted, in one folder and on the built package, and print what they show', async () => {
  const folder = await newProject();
  for (const page of ['protect-a-route', 'survive-a-crash', 'undo-and-finish']) {
    const blocks = blocksOf(page).filter(({ heading }) => !ON_AWS.includes(heading));
    expect(blocks.at(-1).language).toBe('text');
    await follow(blocks, folder, offline);
  }
});

// The second tutorial runs its own crashTest, whose errors after an effect are lost replies.
describe("the third tutorial's job", () => {
  useLog();
  const fileOf = (name) =>
    blocksOf('undo-and-finish').find(({ lead }) => lead.includes(`as \`${name}\``)).code;
  const paying = (card) => testEvent({ key: 'k', body: { card } });

  async function open(store) {
    const shop = await load(fileOf('shop.mjs'));
    const buying = await load(fileOf('buy.mjs'), { './shop.mjs': shop });
    const app = await loadRecipe(fileOf('app.mjs'), { app: {}, store, modules: { './buy.mjs': buying } });
    return { ...app, bank: shop.bank, counts: () => [shop.holds.size, shop.charges.size] };
  }

  test.each([
    ['blue', [1, 1]],
    ['expired', [0, 0]],
  ])('ends whole with the %s card, wherever the function dies', async (card, expected) => {
    await crashTest(async ({ store }) => {
      const { send, finish, counts } = await open(store);
      return { send: () => send(paying(card)), finish, verify: () => expect(counts()).toEqual(expected) };
    });
  });

  test("charges once, though the bank's reply is lost", async () => {
    const { send, finish, counts, bank } = await open(memoryStore());
    const { charge } = bank;
    bank.charge = (...given) => charge(...given).then(() => Promise.reject(new Error('reply lost')));
    await expect(send(paying('blue'))).rejects.toThrow('reply lost');
    bank.charge = charge;
    skipSeconds(60);
    expect([await finish(), counts()]).toMatchObject([{ finished: 1 }, [1, 1]]);
  });
});
