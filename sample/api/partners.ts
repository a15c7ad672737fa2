// An airline and a bank to call. They keep their books in the sample's table, but stand for outside services:
// each call takes effect at once, and a repeat with the same key changes nothing, however late it comes.
import { setTimeout } from 'node:timers/promises';
import { DeleteCommand, GetCommand, PutCommand, UpdateCommand } from '@aws-sdk/lib-dynamodb';
import { client, locate, put } from './data.ts';

export const CARDS = ['good', 'declined', 'slow'] as const;

export interface Trip {
  caller: string;
  seat: string;
  card: (typeof CARDS)[number];
}

const FARE_CENTS = 9900;
/** The call to the slow bank fails after this long, which is after a scheduled pass has had time to take over. */
const SLOW_BANK_MS = 120_000;

export const airline = {
  async hold({ caller, seat }: Trip, key: string): Promise<void> {
    const hold = new PutCommand({
      ...put(caller, `hold/${seat}`, { id: key, seat }).Put,
      ConditionExpression: 'attribute_not_exists(entity) OR entity.id = :key',
      ExpressionAttributeValues: { ':key': key },
    });
    if (!(await applied(client.send(hold)))) throw partnerError('seat_taken', `Seat ${seat} is taken.`);
    console.log(`airline: seat ${seat} is held`);
  },

  async release({ caller, seat }: Trip, key: string): Promise<void> {
    const release = new DeleteCommand({
      ...locate(caller, `hold/${seat}`),
      ConditionExpression: 'entity.id = :key',
      ExpressionAttributeValues: { ':key': key },
    });
    if (await applied(client.send(release))) console.log(`airline: seat ${seat} is free again`);
  },
};

export const bank = {
  /** Resolves to the id of the charge. */
  async charge({ caller, seat, card }: Trip, key: string): Promise<string> {
    if (card === 'declined') throw partnerError('card_declined', 'The card was declined.');
    const charge = new PutCommand({
      ...put(caller, `charge/${key}`, { id: key, seat, amountCents: FARE_CENTS, refunded: false }).Put,
      ConditionExpression: 'attribute_not_exists(entity)',
    });
    if (await applied(client.send(charge))) {
      console.log(`bank: the card is charged for seat ${seat}`);
      if (card === 'slow') {
        await setTimeout(SLOW_BANK_MS, undefined, { ref: false });
        throw partnerError('timed_out', 'The bank did not respond.');
      }
    }
    return key;
  },

  /** Resolves to the id of the charge that was made with this key, if there is one. */
  async findCharge({ caller }: Trip, key: string): Promise<string | undefined> {
    const lookup = new GetCommand({ ...locate(caller, `charge/${key}`), ConsistentRead: true });
    return (await client.send(lookup)).Item?.entity.id;
  },

  async refund({ caller, seat }: Trip, key: string): Promise<void> {
    const refund = new UpdateCommand({
      ...locate(caller, `charge/${key}`),
      UpdateExpression: 'SET entity.refunded = :yes',
      ConditionExpression: 'attribute_exists(entity)',
      ExpressionAttributeValues: { ':yes': true },
    });
    if (await applied(client.send(refund))) console.log(`bank: the charge for seat ${seat} is refunded`);
  },
};

/** False if the write's condition failed. */
async function applied(write: Promise<unknown>): Promise<boolean> {
  try {
    await write;
    return true;
  } catch (error) {
    if ((error as Error).name === 'ConditionalCheckFailedException') return false;
    throw error;
  }
}

/** A code such as `card_declined` proves that a step failed. One that names a timeout leaves it in doubt. */
function partnerError(code: string, message: string): Error {
  return Object.assign(new Error(message), { code });
}
