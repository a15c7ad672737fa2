import { Counts } from '../../../bench/chaos/verdicts/counts.ts';
import { harmsTo } from '../../../bench/chaos/verdicts/report.ts';
import { tallySlowStore } from '../../../bench/chaos/verdicts/slow-findings.ts';

const key = 'k';
const sold = (id) => ({ statusCode: 201, body: JSON.stringify({ id }) });
const sent = (phase, answer) => ({ firstTries: [{ key, phase, answer }] });
const calls = (length, triesAtOnce = 1) => ({ calls: Array(length).fill({ id: 'record', triesAtOnce }) });
const sound = {
  ...sent('recovered', sold('first')),
  ...calls(6, 2),
  observations: [{ contender: 'commit', key, answers: [sold('first'), sold('first')] }],
  entries: [{ id: 'first', key }],
};

test.each([
  ['a sale with two tries of each call', {}, []],
  ['a failure while the store is slow', sent('slow', { statusCode: 503 }), []],
  ['a later failure', sent('recovered', { statusCode: 503 }), ['Failed, though sent after the recovery']],
  ['a third try at once', calls(1, 3), ['Tries that were sent beside two others']],
  ['a seventh call', calls(7), ['Requests that made over 6 calls']],
  ['a second write', { entries: [...sound.entries, { id: 'second', key }] }, ['DynamoDB write doubled']],
  [
    'a first answer that did not last',
    sent('slow', sold('other')),
    ['Effect lost', 'Clients got different responses'],
  ],
])('the slow store is judged rightly for %s', (_name, change, harms) => {
  const counts = new Counts();
  tallySlowStore({ ...sound, ...change }, counts);
  expect(harmsTo('slow', counts).map((harm) => harm.split('"')[1])).toEqual(harms);
});
