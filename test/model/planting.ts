/** One of the core's methods is replaced by what `change` makes of it. */
export function mutated(title, { name, prototype }, method, change, breaks) {
  const original = prototype[method];
  // As the file loads, because `npm test` plants only the first flaw of each list.
  if (typeof original !== 'function') throw new Error(`${name} has no method ${method}, to plant ${title}.`);
  return {
    title,
    breaks,
    mutate() {
      prototype[method] = function (...args) {
        return change(() => original.apply(this, args), this, ...args);
      };
      return () => Object.assign(prototype, { [method]: original });
    },
  };
}

/** The writes that have one purpose store something other than what was sent. */
export const stored = (purpose, fault, change, breaks) => ({
  title: `${purpose} that ${fault}`,
  purpose,
  breaks,
  change: ({ record }, current) => ({ record: { ...record, ...change(record, current) } }),
});

export const nothing = () => undefined;
