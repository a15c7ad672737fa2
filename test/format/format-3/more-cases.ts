// The calls behind more-records.json. Nothing in this folder may change: tables hold such records.
// Each record is of `once('order', order(…), { key: String })`, which was called with the record's name.
//
// | Record   | Written by | Its step "charge"                                                              |
// | -------- | ---------- | ------------------------------------------------------------------------------ |
// | `DIED`   | 0.4.0      | Never returned, and is not on record                                           |
// | `HIDDEN` | 0.4.0      | The same. Then a retry threw in "pay" before it, and so marked that step's age |
// | `THREW`  | 0.4.0      | Threw an error with a code, which that release took for no proof               |
// | `BEGUN`  | 0.5.0      | Never returned                                                                 |
// | `PROVED` | 0.5.0      | Threw an error with a code, which proves that it failed                        |

/** `does(name)` gives a step's work. */
export const order =
  (does) =>
  async (_name, { step }) => [
    await step('room', does('room')),
    await step(
      'pay',
      async () => {
        await does('pay')();
        return step('charge', does('charge'));
      },
      { keySeconds: Infinity },
    ),
  ];
