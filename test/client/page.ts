import { readFileSync } from 'node:fs';

const page = readFileSync('docs/clients.md', 'utf8');

const blocks = [...page.matchAll(/^```\w*\n(.*?)^```$/gms)].map(([, code]) => code);

/** The page's code blocks. browser.check.ts runs the first, and page.test.ts the second. */
export const [checkoutExample, serviceExample, ...otherExamples] = blocks;
