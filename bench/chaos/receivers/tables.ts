// The runner's own access to DynamoDB, which meets no faults.
import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { DeleteCommand, DynamoDBDocumentClient, PutCommand, paginateScan } from '@aws-sdk/lib-dynamodb';
import { fromJson } from '../../../src/core/base/json.ts';
import { unpack } from '../../../src/core/call/result.ts';
import { Journal } from '../../../src/core/lock/journal.ts';
import { NEVER_MS } from '../../../src/core/record/job-state.ts';
import { DUE_INDEX } from '../../../src/stores/dynamodb/item.ts';
import { type BookingResult, type Contender, type LedgerEntry, SALES_CLOSED, tablesOf } from '../plan.ts';

/** Without a result, the job is open. */
export interface JobRecord {
  readonly id: string;
  readonly key: string;
  readonly result?: BookingResult;
}

interface RecordItem {
  readonly id: string;
  readonly idemJob?: string;
  readonly idemSteps?: Uint8Array;
  readonly idemStatus?: number;
  readonly idemData?: Uint8Array;
  readonly idemSize: number;
}

export class Tables {
  /** The contenders of this run that have jobs. */
  readonly bookings: readonly Contender[];
  readonly #client: DynamoDBDocumentClient;

  constructor(endpoint: string, bookings: readonly Contender[]) {
    this.bookings = bookings;
    this.#client = DynamoDBDocumentClient.from(new DynamoDBClient({ endpoint }));
  }

  ledgerOf(contender: Contender): Promise<LedgerEntry[]> {
    return this.#scan(tablesOf(contender).ledger);
  }

  /** From the table and not the index, so that a job which the finisher cannot find is seen too. */
  async jobsOf(contender: Contender): Promise<JobRecord[]> {
    const items = await this.#scan<RecordItem>(tablesOf(contender).records);
    return items.flatMap(({ id, idemJob, idemSteps, idemStatus, idemData, idemSize }): JobRecord[] => {
      if (idemJob) return [{ id, key: Journal.open(idemSteps)?.input as string }];
      // The others are the route's.
      if (!idemData || idemStatus) return [];
      const result = fromJson(unpack(Buffer.from(idemData), idemSize).toString()) as BookingResult;
      return [{ id, key: result.key, result }];
    });
  }

  /** When each open job is due, unless the finisher has given it up. */
  async dueTimes(): Promise<number[]> {
    const entries = await Promise.all(
      this.bookings.map((contender) =>
        this.#scan<{ idemDueMs: number }>(tablesOf(contender).records, DUE_INDEX.name),
      ),
    );
    return entries
      .flat()
      .map(({ idemDueMs }) => idemDueMs)
      .filter((dueMs) => dueMs < NEVER_MS);
  }

  async setSalesClosed(isClosed: boolean): Promise<void> {
    for (const contender of this.bookings) {
      const [TableName, id] = [tablesOf(contender).ledger, SALES_CLOSED];
      if (isClosed) await this.#client.send(new PutCommand({ TableName, Item: { id } }));
      else await this.#client.send(new DeleteCommand({ TableName, Key: { id } }));
    }
  }

  close(): void {
    this.#client.destroy();
  }

  async #scan<Item>(TableName: string, IndexName?: string): Promise<Item[]> {
    const pages: Item[][] = [];
    for await (const { Items } of paginateScan({ client: this.#client }, { TableName, IndexName })) {
      pages.push(Items as Item[]);
    }
    return pages.flat();
  }
}
