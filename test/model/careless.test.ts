import { COMMON_ALLOWANCES } from './careless/allowances.ts';
import { FLAWS, STOPPING_FLAWS } from './careless/flaws.ts';
import { play } from './careless/play.ts';
import { carefulPrograms, carelessPrograms } from './careless/programs.ts';
import { scenariosOf } from './careless/scenarios.ts';
import { testFlaws, testGuarantees } from './search.ts';
import { useScriptedTime } from './timers.ts';

const ENDINGS = ['route', 'job'].flatMap((kind) => [`a ${kind} that ends`, `a ${kind} that is rolled back`]);

const careless = {
  scenarios: scenariosOf(carelessPrograms, false),
  play,
  quickRuns: 400,
  fullRuns: 12_000,
  rareEvents: [...ENDINGS, 'an expired key', ...COMMON_ALLOWANCES],
};
const careful = {
  scenarios: scenariosOf(carefulPrograms, true),
  play,
  quickRuns: 150,
  fullRuns: 4000,
  rareEvents: ENDINGS,
};

useScriptedTime();
testGuarantees(
  'no careless program repeats an effect, or ends over one that it has not learned of',
  careless,
);
testGuarantees('programs that keep to the docs also end', careful);
testFlaws(FLAWS, careless);
testFlaws(STOPPING_FLAWS, careful);
